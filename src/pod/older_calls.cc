// gVisor has neither openat2 nor the mount calls that take descriptors. The linker puts these in their place, in this
// program alone, so that a pod masks, pins and labels with the code of every other tier. They do only what that code
// asks for. A tree is attached before it has its attributes, which is safe while its namespace holds no workload.

#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "init/walk.h"

namespace sandboxctl::pod {

long real_syscall(long number, ...) asm("__real_syscall");
long older_syscall(long number, long a, long b, long c, long d, long e, long f) asm("__wrap_syscall");
int older_fsopen(const char* type, unsigned flags) asm("__wrap_fsopen");
int older_open_tree(int source, const char* path, unsigned flags) asm("__wrap_open_tree");
int older_mount_setattr(int tree, const char* path, unsigned flags, const mount_attr* attributes,
                        size_t size) asm("__wrap_mount_setattr");
int older_move_mount(int tree, const char* from, int target, const char* to, unsigned flags) asm("__wrap_move_mount");

namespace {

/// A tree that has yet to be attached is a copy of its source's descriptor. The calls have no other place for this.
struct DetachedTrees {
  std::set<int> all;
  std::set<int> read_only;
};

DetachedTrees& detached_trees() {
  static DetachedTrees trees;
  return trees;
}

int refuse_call(int errnum) {
  errno = errnum;
  return -1;
}

int as_call_result(Result<Fd> opened) { return opened ? opened->release() : refuse_call(opened.error().errnum); }

Result<Fd> open_no_link(int folder, const std::string& name, int flags, mode_t mode) {
  Fd opened = TRY(sys_fd(openat(folder, name.c_str(), flags | O_NOFOLLOW, mode), "open"));
  if ((flags & (O_PATH | O_NOFOLLOW)) == O_PATH && S_ISLNK(TRY(stat_of(opened.get())).st_mode)) {
    return fail_errno(ELOOP, "open");
  }
  return opened;
}

Result<Fd> open_step_by_step(int start, std::string_view path, const open_how& how) {
  const auto flags = static_cast<int>(how.flags);
  if ((how.resolve & RESOLVE_NO_SYMLINKS) == 0) return open_at(start, std::string(path), flags);
  std::vector<std::string_view> names = path_components(path);
  if (path.starts_with('/')) names.insert(names.begin(), "/");
  if (names.empty()) names.emplace_back(".");
  Fd place;
  for (const std::string_view& name : names) {
    if ((name == ".." || name == "/") && (how.resolve & RESOLVE_BENEATH) != 0) return fail_errno(EXDEV, "open");
    place = TRY(open_no_link(place ? place.get() : start, std::string(name),
                             &name == &names.back() ? flags : O_PATH | O_CLOEXEC, static_cast<mode_t>(how.mode)));
  }
  return place;
}

int remount_read_only(int tree) {
  return mount(nullptr, descriptor_path(tree).c_str(), nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV,
               nullptr);
}

/// Afterwards `tree` is the new mount, as it would be after move_mount.
Result<> bind_tree(int tree, int target, bool read_only) {
  const std::string path = TRY(init::path_of(target));
  TRY(sys(mount(descriptor_path(tree).c_str(), descriptor_path(target).c_str(), nullptr, MS_BIND | MS_REC, nullptr),
          "mount"));
  const Fd mounted = TRY(open_resolved(path, O_PATH | O_NOFOLLOW));
  const struct stat wanted = TRY(stat_of(tree));
  const struct stat found = TRY(stat_of(mounted.get()));
  if (wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino) return fail_errno(ESTALE, "mount");
  TRY(sys(dup3(mounted.get(), tree, O_CLOEXEC), "mount"));
  if (read_only) TRY(sys(remount_read_only(tree), "mount"));
  return {};
}

}  // namespace

long older_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number != SYS_openat2) return real_syscall(number, a, b, c, d, e, f);
  return as_call_result(
      open_step_by_step(static_cast<int>(a), reinterpret_cast<const char*>(b), *reinterpret_cast<const open_how*>(c)));
}

int older_fsopen(const char* /*type*/, unsigned /*flags*/) { return refuse_call(ENOSYS); }

int older_open_tree(int source, const char* /*path*/, unsigned /*flags*/) {
  const int tree = as_call_result(duplicate(source));
  detached_trees().all.insert(tree);
  detached_trees().read_only.erase(tree);
  return tree;
}

int older_mount_setattr(int tree, const char* /*path*/, unsigned /*flags*/, const mount_attr* attributes,
                        size_t /*size*/) {
  if ((attributes->attr_set & MOUNT_ATTR_RDONLY) == 0) return 0;
  if (!detached_trees().all.contains(tree)) return remount_read_only(tree);
  detached_trees().read_only.insert(tree);
  return 0;
}

int older_move_mount(int tree, const char* /*from*/, int target, const char* /*to*/, unsigned /*flags*/) {
  if (detached_trees().all.erase(tree) == 0) return refuse_call(EINVAL);
  const auto bound = bind_tree(tree, target, detached_trees().read_only.erase(tree) != 0);
  return bound ? 0 : refuse_call(bound.error().errnum);
}

}  // namespace sandboxctl::pod
