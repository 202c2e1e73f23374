#include "base/state.h"

#include <unistd.h>

#include "base/account.h"
#include "base/file.h"
#include "base/format_mark.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl {
namespace {

constexpr std::string_view kFormat = "sandboxctl state 1\n";
constexpr const char* kRemedy = "set SANDBOXCTL_HOME to a folder of your own";

Result<std::string> locate(const Environment& caller) {
  if (const auto chosen = caller.get("SANDBOXCTL_HOME")) return absolute_path(*chosen);
  // The XDG specification says to ignore a relative path.
  if (const auto xdg = caller.get("XDG_STATE_HOME"); xdg && xdg->starts_with('/')) return join_path(*xdg, "sandboxctl");
  return join_path(TRY(home_folder(caller)), ".local/state/sandboxctl");
}

Result<Fd> open_or_make(const std::string& path) {
  auto folder = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
  if (folder || folder.error().errnum != ENOENT || path == "/") return folder;
  TRY(open_or_make(parent_path(path)));
  if (mkdir(path.c_str(), 0700) < 0 && errno != EEXIST) return fail_errno(errno, "make " + path);
  return open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
}

Result<> admit(int folder) {
  const struct stat status = TRY(stat_of(folder));
  if (status.st_uid != geteuid()) return fail(strf("it belongs to user {}, not to you", status.st_uid));
  if ((status.st_mode & S_ISVTX) != 0) return fail("it is a folder that all users share");
  if ((status.st_mode & 077) != 0) TRY(sys(fchmod(folder, 0700), "make it private"));
  return check_format_mark(folder, kFormat);
}

}  // namespace

Result<StateDirectory> StateDirectory::open(const Environment& caller) {
  std::string path = TRY(locate(caller));
  auto folder = open_or_make(path);
  if (!folder) return fail_within("state directory", folder.error(), kRemedy);
  if (auto admitted = admit(folder->get()); !admitted) {
    return fail_within("state directory " + path, admitted.error(), kRemedy);
  }
  return StateDirectory(std::move(path), std::move(*folder));
}

Result<Fd> StateDirectory::folder(const std::string& name) const {
  if (mkdirat(fd_.get(), name.c_str(), 0700) < 0 && errno != EEXIST) {
    return fail_errno(errno, "make " + join_path(path_, name));
  }
  return open_at(fd_.get(), name, O_RDONLY | O_DIRECTORY);
}

Result<std::string> home_folder(const Environment& caller) {
  if (const auto home = caller.get("HOME"); home && home->starts_with('/')) return normal_path(*home);
  const auto account = own_account();
  if (!account) return fail("cannot find your home folder", "set HOME");
  return normal_path(account->home);
}

}  // namespace sandboxctl
