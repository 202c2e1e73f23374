#include "tiers/host_root.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::tiers {
namespace {

constexpr std::array kSystemFolders = {"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"};

constexpr std::array kWantedInEtc = {
    "alternatives",     // Debian's `cc`, `java` and `awk` are links that pass through here.
    "ld.so.cache",      // Libraries outside the loader's built-in folders.
    "localtime",        //
    "os-release",       // Installers choose a download by it.
    "mime.types",       //
    "matplotlibrc",     // Debian's matplotlib cannot be imported without it.
    "protocols",        // getprotobyname.
    "services",         // getservbyname.
    "fonts",            // Plots and browsers.
    "matplotlibrc",     // Debian's matplotlib does not start without it.
    "chromium.d",       // Nor does its chromium.
    "java-*-openjdk",   // The JDK's own configuration is linked from /usr to here.
    "crypto-policies",  // Likewise OpenSSL's, on Fedora and its kin.
};

/// /usr/lib/ssl/openssl.cnf leads here, and `openssl req` fails without it.
constexpr const char* kOpenSslConfig = "/etc/ssl/openssl.cnf";

Result<> take(HostRoot& root, const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) < 0) return errno == ENOENT ? Result<>() : fail_errno(errno, "examine " + path);
  if (S_ISLNK(status.st_mode)) {
    const std::string target = TRY(read_link(AT_FDCWD, path));
    root.links.push_back({path, target});
  } else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) {
    root.trees.push_back({path, status.st_dev, status.st_ino});
  }
  return {};
}

}  // namespace

Result<HostRoot> survey_host_root() {
  HostRoot root;
  for (const char* path : kSystemFolders) TRY(take(root, path));
  const Fd etc = TRY(open_at(AT_FDCWD, "/etc", O_PATH));
  for (const DirectoryEntry& entry : TRY(list_directory(etc.get()))) {
    const auto matches = [&](const char* wanted) {
      return wanted[0] == entry.name[0] && fnmatch(wanted, entry.name.c_str(), 0) == 0;
    };
    if (std::ranges::any_of(kWantedInEtc, matches)) TRY(take(root, "/etc/" + entry.name));
    if (entry.name == "ssl" && entry.type == S_IFDIR) TRY(take(root, kOpenSslConfig));
  }
  return root;
}

bool is_in_host_root(std::string_view path) {
  return std::ranges::any_of(kSystemFolders,
                             [&](const char* folder) { return path_beneath(path, folder).has_value(); });
}

}  // namespace sandboxctl::tiers
