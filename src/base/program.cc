#include "base/program.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl {

Result<std::string> own_program_path() { return read_link(AT_FDCWD, kOwnProgram); }

Result<std::string> programs_folder() { return parent_path(TRY(own_program_path())); }

Result<std::string> sibling_program(std::string_view name) { return join_path(TRY(programs_folder()), name); }

bool is_program(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::vector<std::string> absolute_folders(std::string_view search_path) {
  std::vector<std::string> folders;
  for (const std::string_view folder : split(search_path, ':')) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  return folders;
}

std::optional<std::string> search_program(std::string_view name, std::string_view search_path) {
  for (const std::string& folder : absolute_folders(search_path)) {
    if (std::string path = join_path(folder, name); is_program(path)) return path;
  }
  return std::nullopt;
}

}  // namespace sandboxctl
