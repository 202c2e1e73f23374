#include "confine/listed_programs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::confine {
namespace {

std::string without_links(const std::string& path) { return real_path(path).value_or(""); }

bool is_python(std::string_view name) {
  constexpr std::string_view kPython = "python";
  return name.starts_with(kPython) && name.find_first_not_of("0123456789.", kPython.size()) == std::string_view::npos;
}

}  // namespace

bool is_closed_to_us(const std::string& folder) { return faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) < 0; }

std::string find_executable(const std::string& name, std::string_view search_path, const std::string& directory) {
  if (name.contains('/')) return without_links(join_path(directory, name));
  for (const std::string_view folder : split(search_path, ':')) {
    const std::string path = join_path(join_path(directory, folder), name);
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111) != 0) {
      return without_links(path);
    }
  }
  return {};
}

ListedPrograms::ListedPrograms(std::span<const std::string> entries, std::string_view search_path,
                               const std::string& directory, const std::function<bool(const std::string&)>& is_closed) {
  for (const std::string& name : entries) {
    Entry& entry = entries_.emplace_back(find_executable(name, search_path, directory));
    // A program that is yet to be built.
    if (entry.file.empty() && name.contains('/')) entry.file = normal_path(join_path(directory, name));
    if (entry.file.empty()) continue;
    const std::string folder = parent_path(entry.file);
    entry.any_python = (name == "python" || name == "python3") && is_closed(folder);
    if (last_component(name) != "git") continue;
    for (const char* helpers : {"../lib/git-core", "../libexec/git-core"}) {
      std::string found = without_links(join_path(folder, helpers));
      if (!found.empty() && is_closed(found)) entry.helper_folders.push_back(std::move(found));
    }
  }
}

std::vector<uint32_t> ListedPrograms::entries_covering(const std::string& program) const {
  std::vector<uint32_t> covering;
  if (!program.starts_with('/')) return covering;
  const std::string folder = parent_path(program);
  for (uint32_t position = 0; position < entries_.size(); ++position) {
    const Entry& entry = entries_[position];
    if (entry.file == program || std::ranges::count(entry.helper_folders, folder) > 0 ||
        (entry.any_python && parent_path(entry.file) == folder && is_python(last_component(program)))) {
      covering.push_back(position);
    }
  }
  return covering;
}

// Where one file is every utility, it is not called env.
bool is_env(const std::string& program) {
  return program.ends_with("/env") && program == without_links("/usr/bin/env");
}

}  // namespace sandboxctl::confine
