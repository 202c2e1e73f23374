#include "init/mount.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel/container_plan.h"

namespace sandboxctl::init {

Result<Fd> make_file_system(const char* type, std::initializer_list<MountOption> options, unsigned attributes) {
  const Fd context = TRY(sys_fd(fsopen(type, FSOPEN_CLOEXEC), "make a {} file system", type));
  TRY(sys(fsconfig(context.get(), FSCONFIG_SET_STRING, "source", type, 0), "name a {} file system", type));
  for (const auto& [name, value] : options) {
    TRY(sys(fsconfig(context.get(), FSCONFIG_SET_STRING, name, value.c_str(), 0), "set {}={} on {}", name, value,
            type));
  }
  TRY(sys(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make a {} file system", type));
  return sys_fd(fsmount(context.get(), FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID), "mount {}", type);
}

Result<Fd> copy_tree(int source) {
  return sys_fd(open_tree(source, "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                "copy a mount");
}

Result<Fd> receive_tree(Link& supervisor) {
  Fd tree = TRY(supervisor.receive<channel::PassedTree>()).descriptor;
  if (!tree) return fail("there are more grants than open files allowed", "raise `ulimit -n`");
  return tree;
}

Result<> restrict_tree(int tree, Writable writable) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, .propagation = MS_PRIVATE};
  if (writable == Writable::kNo) attributes.attr_set |= MOUNT_ATTR_RDONLY;
  TRY(sys(mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes), "restrict a mount"));
  return {};
}

Result<> add_attributes(int mount, unsigned attributes) {
  mount_attr added{.attr_set = attributes};
  TRY(sys(mount_setattr(mount, "", AT_EMPTY_PATH, &added, sizeof added), "restrict a mount"));
  return {};
}

Result<> attach(int tree, int target) {
  TRY(sys(move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH), "attach a mount"));
  return {};
}

Result<> make_read_only(int target) {
  const Fd tree = TRY(copy_tree(target));
  TRY(restrict_tree(tree.get(), Writable::kNo));
  return attach(tree.get(), target);
}

Result<> enter_root(int root) {
  TRY(sys(fchdir(root), "enter the new root"));
  // With both arguments the same, the old root ends up on top of the new one: pivot_root(2), "NOTES".
  TRY(sys(syscall(SYS_pivot_root, ".", "."), "change the root"));
  TRY(sys(umount2(".", MNT_DETACH), "detach the host's file system"));
  TRY(sys(chdir("/"), "enter the new root"));
  return {};
}

}  // namespace sandboxctl::init
