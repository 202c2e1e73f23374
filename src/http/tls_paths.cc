#include <openssl/crypto.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "http/tls.h"

namespace sandboxctl::http {
namespace {

/// Returns whether the path is new.
bool add_path(std::vector<std::string>& paths, std::string path) {
  if (std::ranges::find(paths, path) != paths.end()) return false;
  paths.push_back(std::move(path));
  return true;
}

void add_root_folder(std::vector<std::string>& paths, const std::string& folder) {
  add_path(paths, folder);
  const auto directory = open_at(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
  if (!directory) return;
  const auto entries = list_directory(directory->get());
  if (!entries) return;

  std::vector<std::string> seen;
  for (const DirectoryEntry& entry : *entries) {
    if (entry.type != S_IFLNK) continue;
    const std::string target = read_link(directory->get(), entry.name).value_or("");
    // A link to a neighbour is followed when the neighbour's turn comes. Hundreds of links lead to a few folders, and
    // this is on the way to the broker's start, so only the first link to each is followed to its end.
    if (!target.contains('/') || !add_path(seen, target.substr(0, target.rfind('/') + 1))) continue;
    const auto file = real_path(join_path(folder, target));
    if (struct stat status{}; !file || stat(file->c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const std::string parent = parent_path(*file);
    add_path(paths, parent == "/" ? *file : parent);
  }
}

/// The configuration file and those that it includes. Their folder would be simpler, but it often holds private keys.
void add_configuration(std::vector<std::string>& paths, const std::string& file) {
  constexpr std::string_view kInclude = ".include";
  if (!add_path(paths, file)) return;
  const auto text = read_file(AT_FDCWD, file, size_t{1} << 20);
  if (!text) return;
  for (std::string_view line : split(*text, '\n')) {
    line = trim(line);
    if (!line.starts_with(kInclude)) continue;
    line = trim(line.substr(kInclude.size()));
    if (line.starts_with('=')) line = trim(line.substr(1));
    if (line.starts_with('/')) add_configuration(paths, std::string(line));
  }
}

}  // namespace

std::vector<std::string> tls_paths(const Roots& roots) {
  std::vector<std::string> paths;
  if (!roots.file.empty()) paths.push_back(roots.file);
  const std::string folders = roots.folders.empty() ? X509_get_default_cert_dir() : roots.folders;
  for (const std::string_view folder : split(folders, ':')) {
    if (!folder.empty()) add_root_folder(paths, std::string(folder));
  }
  add_configuration(paths, join_path(X509_get_default_cert_area(), "openssl.cnf"));
  if (const char* modules = OPENSSL_info(OPENSSL_INFO_MODULES_DIR)) add_path(paths, modules);
  return paths;
}

}  // namespace sandboxctl::http
