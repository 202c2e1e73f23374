#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "init/mount.h"
#include "lab/addresses.h"
#include "lab/site.h"

namespace sandboxctl::lab {
namespace {

/// Where the new root is put together. Whatever the lab borrows from beneath it has been taken by then.
constexpr const char* kAssembly = "/tmp";

std::string assembled(std::string_view path) { return strf("{}{}", kAssembly, path); }

Result<Fd> take_tree(const Borrowed& borrowed) {
  Fd tree = TRY(sys_fd(open_tree(AT_FDCWD, borrowed.source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
                       "show {} in the lab", borrowed.source));
  mount_attr attributes{.attr_set = MOUNT_ATTR_NOSUID};
  if (!borrowed.writable) attributes.attr_set |= MOUNT_ATTR_RDONLY;
  TRY(sys(mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes),
          "protect {} in the lab", borrowed.source));
  return tree;
}

Result<> place_tree(int tree, const std::string& target) {
  TRY(S_ISDIR(TRY(stat_of(tree)).st_mode) ? make_folders(target) : write_lab_file(target, "", 0644));
  TRY(sys(move_mount(tree, "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount {}", target));
  return {};
}

Result<> mount_new(const char* kind, const std::string& target, unsigned long flags, const char* options) {
  TRY(make_folders(target));
  TRY(sys(mount(kind, target.c_str(), kind, MS_NOSUID | flags, options), "mount the lab's {}", kind));
  return {};
}

Result<> make_lab_link(const std::string& path, const std::string& target) {
  TRY(make_folders(parent_path(path)));
  TRY(sys(symlink(target.c_str(), path.c_str()), "make the link {}", path));
  return {};
}

Result<> furnish(const Site& site) {
  for (const char* shared : {"/tmp", "/var/tmp", "/dev/shm"}) {
    TRY(make_folders(shared));
    TRY(sys(chmod(shared, 01777), "open {} to all", shared));
  }
  for (const std::string& folder : {std::string("/run"), std::string("/root"), site.home, std::string(kStateFolder)}) {
    TRY(make_folders(folder));
  }
  for (const auto& [path, target] : site.links) TRY(make_lab_link(path, target));
  TRY(make_lab_link("/var/run", "/run"));
  TRY(make_lab_link("/dev/fd", "/proc/self/fd"));
  TRY(make_lab_link("/dev/ptmx", "pts/ptmx"));
  TRY(mount_new("devpts", "/dev/pts", MS_NOEXEC, "ptmxmode=0666"));

  std::vector<policy::InsideFile> files = site.copied;
  files.push_back({"/etc/passwd", strf("verify:x:{}:{}::{}:/bin/sh\n", geteuid(), getegid(), site.home)});
  files.push_back({"/etc/group", strf("verify:x:{}:\n", getegid())});
  files.push_back({"/etc/hosts", "127.0.0.1 localhost\n"});
  files.push_back({"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"});
  files.push_back({"/etc/resolv.conf", strf("nameserver {}\n", kResolverAddress)});
  for (const auto& [path, content] : files) TRY(write_lab_file(path, content, 0644));
  constexpr std::string_view kHostName = "lab";
  TRY(sys(sethostname(kHostName.data(), kHostName.size()), "name the lab"));
  return {};
}

}  // namespace

Result<> make_folders(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return {};
  TRY(make_folders(parent_path(path)));
  TRY(sys(mkdir(path.c_str(), 0755), "make {} in the lab", path));
  return {};
}

Result<> write_lab_file(const std::string& path, std::string_view content, mode_t mode) {
  TRY(make_folders(parent_path(path)));
  const Fd file = TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode));
  TRY(sys(fchmod(file.get(), mode), "set the mode of {}", path));
  return write_all(file.get(), content);
}

Result<> build_lab_root(const Site& site) {
  TRY(sys(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the lab's mounts private"));
  std::vector<Fd> trees;
  trees.reserve(site.borrowed.size());
  for (const Borrowed& borrowed : site.borrowed) trees.push_back(TRY(take_tree(borrowed)));

  TRY(mount_new("tmpfs", kAssembly, MS_NODEV, "mode=0755"));
  for (size_t i = 0; i < trees.size(); ++i) TRY(place_tree(trees[i].get(), assembled(site.borrowed[i].target)));
  // The kernel gives a new /proc only while the old one is in sight.
  TRY(mount_new("proc", assembled("/proc"), MS_NODEV | MS_NOEXEC, nullptr));
  TRY(init::enter_root(TRY(open_at(AT_FDCWD, kAssembly, O_PATH)).get()));
  return furnish(site);
}

}  // namespace sandboxctl::lab
