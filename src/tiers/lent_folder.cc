#include "tiers/lent_folder.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/beneath.h"
#include "base/file.h"

namespace sandboxctl::tiers {

Result<LentFolder> LentFolder::of(const Process& init, const std::string& path) {
  // Init is not reaped yet, so the number is still its own.
  const auto entry = [&](const char* name, int flags) {
    return open_at(AT_FDCWD, strf("/proc/{}/{}", init.pid(), name), flags);
  };
  LentFolder lent;
  lent.users_ = TRY(entry("ns/user", O_RDONLY));
  lent.mounts_ = TRY(entry("ns/mnt", O_RDONLY));
  lent.folder_ = TRY(open_beneath(TRY(entry("root", O_PATH)).get(), path.substr(1), O_PATH | O_DIRECTORY));
  return lent;
}

// The kernel copies only a mount of the caller's own namespace, and only a process with one thread can enter another
// user namespace. So a child does it, which shares our descriptors. It stays in our PID namespace, out of all sight.
Result<Fd> LentFolder::copy() const {
  Fd tree = TRY(duplicate(folder_.get()));
  const auto child = static_cast<pid_t>(TRY(sys(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0), "fork")));
  if (child == 0) {
    if (setns(users_.get(), CLONE_NEWUSER) < 0 || setns(mounts_.get(), CLONE_NEWNS) < 0) _exit(errno);
    const int made = open_tree(folder_.get(), "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (made < 0) _exit(errno);
    const int errnum = dup3(made, tree.get(), O_CLOEXEC) < 0 ? errno : 0;
    close(made);
    _exit(errnum);
  }
  int status = 0;
  TRY(sys(uninterrupted([&] { return waitpid(child, &status, 0); }), "share the workspace"));
  if (status != 0) return fail_errno(WIFEXITED(status) ? WEXITSTATUS(status) : EINTR, "share the workspace");
  return tree;
}

}  // namespace sandboxctl::tiers
