#include "base/beneath.h"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "base/file.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"

namespace sandboxctl {
namespace {

Result<Fd> open_restricted(int directory, const std::string& path, int flags, mode_t mode, uint64_t resolve) {
  if ((flags & O_PATH) == 0) flags |= O_NOCTTY | O_NONBLOCK;
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC), .mode = mode, .resolve = resolve};
  const char* name = path.empty() ? "." : path.c_str();
  return sys_fd(uninterrupted([&] { return syscall(SYS_openat2, directory, name, &how, sizeof how); }), "open {}",
                path);
}

Result<Fd> open_for_removal(int directory, const std::string& name) {
  const Fd folder = TRY(open_beneath(directory, name, O_PATH | O_DIRECTORY));
  // By descriptor, so it is that folder's mode that changes. If this fails, the removal says what is wrong.
  if ((TRY(stat_of(folder.get())).st_mode & 0700) != 0700) chmod(descriptor_path(folder.get()).c_str(), 0700);
  return duplicate(folder.get());
}

/// Removes what is in `folder`. Folders more than `depth` below are moved up to `top` for a later pass, which bounds
/// the stack and the open descriptors.
Result<> remove_contents(int top, int folder, int depth) {
  for (const DirectoryEntry& entry : TRY(list_directory(folder))) {
    const char* name = entry.name.c_str();
    if (entry.type != S_IFDIR) {
      TRY(sys(unlinkat(folder, name, 0), "remove {}", entry.name));
      continue;
    }
    const Fd child = TRY(open_for_removal(folder, entry.name));
    if (depth == 0) {
      TRY(sys(renameat(folder, name, top, to_hex(random_bytes(12)).c_str()), "move {}", entry.name));
      continue;
    }
    TRY(remove_contents(top, child.get(), depth - 1));
    TRY(sys(unlinkat(folder, name, AT_REMOVEDIR), "remove {}", entry.name));
  }
  return {};
}

}  // namespace

Result<Fd> open_beneath(int directory, const std::string& path, int flags, mode_t mode) {
  return open_restricted(directory, path, flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

Result<Fd> open_resolved(const std::string& path, int flags) {
  return open_restricted(AT_FDCWD, path, flags, 0, RESOLVE_NO_SYMLINKS);
}

Result<Fd> open_following(int directory, const std::string& path) {
  return open_restricted(directory, path, O_PATH, 0, RESOLVE_NO_MAGICLINKS);
}

Result<Fd> make_folders_beneath(int directory, std::string_view path) {
  const auto names = path_components(path);
  const std::string relative = join_path(".", path.substr(std::min(path.find_first_not_of('/'), path.size())));
  auto folder = open_beneath(directory, relative, O_PATH | O_DIRECTORY);
  if (folder || folder.error().errnum != ENOENT || names.empty()) return folder;

  const Fd parent = TRY(make_folders_beneath(directory, parent_path(relative)));
  const std::string name(names.back());
  TRY(sys(mkdirat(parent.get(), name.c_str(), 0755), "make the folder {}", path));
  return open_beneath(parent.get(), name, O_PATH | O_DIRECTORY);
}

Result<> remove_tree(int directory, const std::string& name) {
  constexpr int kDepthOfOnePass = 32;
  while (unlinkat(directory, name.c_str(), AT_REMOVEDIR) < 0) {
    if (errno != ENOTEMPTY && errno != EEXIST) return fail_errno(errno, "remove " + name);
    const Fd top = TRY(open_for_removal(directory, name));
    TRY(remove_contents(top.get(), top.get(), kDepthOfOnePass));
  }
  return {};
}

}  // namespace sandboxctl
