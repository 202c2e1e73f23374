#include "tiers/user_namespace.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/beneath.h"
#include "base/file.h"

namespace sandboxctl::tiers {
namespace {

struct IdPair {
  uint32_t inside;
  uint32_t outside;
};

Result<> write_id_maps(const Process& child, IdPair user, IdPair group) {
  // The child is not reaped yet, so the number is still its own.
  TRY(write_control(AT_FDCWD, strf("/proc/{}/uid_map", child.pid()), strf("{} {} 1\n", user.inside, user.outside)));
  return write_control(AT_FDCWD, strf("/proc/{}/gid_map", child.pid()), strf("{} {} 1\n", group.inside, group.outside));
}

/// A child is born undumpable, as we are, which makes its files in /proc root's. Its exec undoes that, but only just
/// after closing the descriptor by which Process::spawn learns of the exec.
void await_own_proc_file(const Process& child, const std::string& path) {
  struct stat status{};
  for (int waited_ms = 0; waited_ms < 10'000; ++waited_ms) {
    if (stat(path.c_str(), &status) < 0 || status.st_uid == geteuid()) return;
    if (child.ends_within(std::chrono::milliseconds(1))) return;
  }
}

Result<Fd> sealed_copy(const std::string& path) {
  const auto program = open_at(AT_FDCWD, path, O_RDONLY);
  if (!program) return Failure(Error{program.error().message, "install all of sandboxctl's programs in one folder"});
  // MFD_EXEC, which Linux 6.3 added and earlier kernels refuse.
  constexpr unsigned kExecutable = 0x10;
  int made = memfd_create("sandboxctl-init", MFD_CLOEXEC | MFD_ALLOW_SEALING | kExecutable);
  if (made < 0 && errno == EINVAL) made = memfd_create("sandboxctl-init", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (made < 0 && errno == EACCES) return fail("this host forbids programs in memory", "set vm.memfd_noexec to 0 or 1");
  Fd copy = TRY(sys_fd(made, "copy {} to memory", path));
  TRY(copy_rest(program->get(), copy.get(), strf("copy {} to memory", path)));
  TRY(sys(fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL), "seal init"));
  return copy;
}

}  // namespace

Result<Process> spawn_init(SpawnOptions options) {
  if (auto init = Process::spawn(options)) return init;
  const Fd copy = TRY(sealed_copy(options.program));
  options.program_fd = copy.get();
  options.mounts_program_read_only = false;
  return Process::spawn(options);
}

Result<> map_sandbox_user(const Process& child, std::optional<uint32_t> sandbox_id) {
  constexpr uint32_t kInside = channel::kSandboxUser;
  if (sandbox_id) return write_id_maps(child, {kInside, *sandbox_id}, {kInside, *sandbox_id});
  const std::string setgroups = strf("/proc/{}/setgroups", child.pid());
  await_own_proc_file(child, setgroups);
  TRY(write_control(AT_FDCWD, setgroups, "deny"));
  return write_id_maps(child, {kInside, geteuid()}, {kInside, getegid()});
}

Result<Fd> detach_tree(const channel::HostTree& tree) {
  const Fd source = TRY(channel::reopen(tree));
  return sys_fd(open_tree(source.get(), "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                "copy the mount of {}", tree.path);
}

Result<> lend_tree_to(int tree, uint32_t sandbox_id, const std::string& init) {
  const struct stat owner = TRY(stat_of(tree));
  // The mapping of a mount is given as a user namespace, and only a process can make one. This one does nothing.
  const FdPair link = TRY(make_socket_pair());
  const Process holder = TRY(spawn_init({.program = init,
                                         .arguments = {"sandboxctl-init", std::string(channel::kIdleMode)},
                                         .descriptors = {-1, -1, -1, link.second.get()},
                                         .namespaces = CLONE_NEWUSER | CLONE_NEWPID}));
  TRY(write_id_maps(holder, {owner.st_uid, sandbox_id}, {owner.st_gid, sandbox_id}));
  const Fd mapping = TRY(open_at(AT_FDCWD, strf("/proc/{}/ns/user", holder.pid()), O_RDONLY));
  mount_attr attributes{.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = static_cast<uint64_t>(mapping.get())};
  // A mount below it may be of a kind that cannot be mapped. That one then shows only what every user may see.
  if (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0) return {};
  TRY(sys(mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes), "make an id-mapped mount"));
  return {};
}

}  // namespace sandboxctl::tiers
