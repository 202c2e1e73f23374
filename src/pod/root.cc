#include "pod/root.h"

#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ranges>
#include <set>

#include "base/beneath.h"
#include "base/file.h"
#include "base/mount_table.h"
#include "base/path.h"
#include "base/text.h"
#include "init/masks.h"
#include "init/mount.h"
#include "init/walk.h"
#include "pod/protocol.h"

namespace sandboxctl::pod {
namespace {

using channel::Mount;

/// Holds the masks and pins, and is then covered. No sandbox has a /sys.
constexpr const char* kHiddenFolder = "/sys";

Result<> mount_new(const char* type, const std::string& path, unsigned long flags, const std::string& options) {
  TRY(sys(mount(type, path.c_str(), type, flags | MS_NOSUID, options.c_str()), "mount a {} file system", type));
  return {};
}

/// The image is read-only, and the sandbox's own files have to appear among its files. So the folders that lead to
/// something of ours are made afresh, and each of their other entries is mounted there.
class PodRoot {
 public:
  PodRoot(const channel::ContainerPlan& plan, Fd root) : plan_(plan), root_(std::move(root)) {}

  Result<> take_image() {
    for (const char* path : {"/proc", "/dev", kHiddenFolder, "/etc/ssl/certs"}) reserve(path);
    const std::string mounts = TRY(read_file(AT_FDCWD, "/proc/self/mountinfo", size_t{1} << 20));
    for (const std::string_view line : split(mounts, '\n')) {
      const auto fields = split(line, ' ');
      if (fields.size() > 4 && fields[4] != "/") reserve(mount_path_in(fields[4]));
    }
    for (const Mount& mount : plan_.mounts) reserve(mount.target);
    for (const channel::GeneratedFile& file : plan_.files) reserve(file.path);
    for (const channel::GeneratedLink& link : plan_.links) reserve(link.path);
    return take_folder("/");
  }

  Result<> mount_proc_and_dev(bool terminals) {
    TRY(mount_new("proc", TRY(place_for("/proc")), MS_NODEV | MS_NOEXEC, ""));
    TRY(mount_tmpfs(TRY(place_for(kHiddenFolder)), "mode=700"));
    for (const char* device : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
      TRY(bind(TRY(open_resolved(device, O_PATH)).get(), device));
    }
    return terminals ? mount_new("devpts", TRY(place_for("/dev/pts")), MS_NOEXEC, "ptmxmode=666") : Result<>();
  }

  Result<> mount_trees() {
    for (const Mount& mount : plan_.mounts) {
      auto tree = mount_tree(mount);
      if (!tree) return fail_within("cannot mount " + mount.target, tree.error());
      ++mounted_;
      if (!mount.writable) to_seal_.push_back(std::move(*tree));
    }
    return {};
  }

  Result<> generate_files() {
    for (const auto& [path, target] : plan_.links) TRY(make_link(path, target));
    for (const auto& [path, content, executable] : plan_.files) {
      const auto file = open_beneath(TRY(own_parent(path)).get(), last_component(path), O_WRONLY | O_CREAT | O_TRUNC,
                                     executable ? 0755 : 0644);
      const auto written = file ? write_all(file->get(), content) : Failure(file.error());
      if (!written) return fail_within("cannot write " + path, written.error());
    }
    return {};
  }

  /// gVisor lets an owner truncate, chmod and touch through a read-only mount of a tmpfs. So the folders and files that
  /// were made at `built` are shown through an overlay, which leaves out what is mounted on them. That is mounted
  /// again.
  Result<> freeze(const std::string& built) {
    for (const Fd& tree : to_seal_) TRY(init::add_attributes(tree.get(), MOUNT_ATTR_RDONLY));
    const std::string place = join_path(kStage, "frozen-root");
    TRY(make_folders_beneath(TRY(open_resolved(kStage, O_PATH)).get(), last_component(place)));
    TRY(mount_frozen(built, join_path(kStage, "empty"), place));
    const Fd thawed = std::exchange(root_, TRY(open_resolved(place, O_PATH)));
    const std::set<std::string> all = std::exchange(mount_points_, {});
    for (const std::string& path : all) {
      std::string above = parent_path(path);
      while (above != "/" && !all.contains(above)) above = parent_path(above);
      if (above == "/") TRY(bind(TRY(open_beneath(thawed.get(), path.substr(1), O_PATH)).get(), path));
    }
    return {};
  }

  Result<> enter() {
    TRY(make_folders_beneath(root_.get(), "sys/old"));
    TRY(sys(fchdir(root_.get()), "enter the new root"));
    TRY(sys(syscall(SYS_pivot_root, ".", "sys/old"), "change the root"));
    TRY(sys(chdir("/"), "enter the new root"));
    TRY(sys(umount2("/sys/old", MNT_DETACH), "detach the pod's file system"));
    return {};
  }

 private:
  void reserve(const std::string& path) {
    ours_.insert(path);
    for (std::string above = parent_path(path); above != "/"; above = parent_path(above)) on_the_way_.insert(above);
  }

  Result<> take_folder(const std::string& path) {
    const Fd folder = TRY(open_resolved(path, O_PATH | O_DIRECTORY));
    for (const auto& [name, type] : TRY(list_directory(folder.get()))) {
      const std::string entry = join_path(path, name);
      if (ours_.contains(entry)) continue;
      if (type == S_IFLNK) {
        TRY(make_link(entry, TRY(read_link(folder.get(), name))));
      } else if (on_the_way_.contains(entry)) {
        if (type == S_IFDIR) TRY(take_folder(entry));
      } else if (type == S_IFDIR || type == S_IFREG) {
        to_seal_.push_back(TRY(bind(TRY(open_beneath(folder.get(), name, O_PATH)).get(), entry)));
      }
    }
    return {};
  }

  Result<Fd> mount_tree(const Mount& mount) {
    if (const auto* memory = std::get_if<channel::MemoryTree>(&mount.source)) {
      TRY(mount_tmpfs(TRY(place_for(mount.target)), strf("size={},mode={:o}", memory->max_bytes, memory->mode)));
      return open_beneath(root_.get(), mount.target.substr(1), O_PATH);
    }
    const auto* staged = std::get_if<channel::HostTree>(&mount.source);
    auto source = staged != nullptr ? open_resolved(kStage + staged->path, O_PATH)
                                    : open_beneath(root_.get(), mount.target.substr(1), O_PATH);
    if (!source && staged == nullptr) source = mount_point(mount.target, true);
    return bind(TRY(std::move(source)).get(), mount.target);
  }

  Result<Fd> bind(int source, const std::string& path) {
    const Fd place = TRY(mount_point(path, S_ISDIR(TRY(stat_of(source)).st_mode)));
    Fd tree = TRY(init::copy_tree(source));
    TRY(init::attach(tree.get(), place.get()));
    return tree;
  }

  /// A name for the folder that a workload elsewhere in the pod cannot change. It lasts until the next call.
  Result<std::string> place_for(const std::string& path) {
    place_ = TRY(mount_point(path, true));
    return descriptor_path(place_.get());
  }

  Result<Fd> mount_point(const std::string& path, bool folder) {
    mount_points_.insert(path);
    auto existing = open_beneath(root_.get(), path.substr(1), O_PATH);
    if (!existing && existing.error().errnum == ELOOP) {
      return fail(strf("{} is, or lies behind, a symbolic link", path), "name the place that the link leads to");
    }
    if (existing || existing.error().errnum != ENOENT) return existing;
    const Fd parent = TRY(own_parent(path));
    if (folder) return make_folders_beneath(parent.get(), last_component(path));
    return open_beneath(parent.get(), last_component(path), O_RDONLY | O_CREAT | O_EXCL, 0644);
  }

  Result<Fd> own_parent(const std::string& path) const {
    for (const Mount& mount : std::span(plan_.mounts).first(mounted_) | std::views::reverse) {
      if (!path_beneath(path, mount.target)) continue;
      if (!mount.hosts_files) break;
      return fail(strf("{} does not exist, and making it would change the host's folder at {}", path, mount.target),
                  "make it there yourself, or choose a path outside that folder");
    }
    return make_folders_beneath(root_.get(), parent_path(path));
  }

  Result<> make_link(const std::string& path, const std::string& target) const {
    const Fd parent = TRY(own_parent(path));
    TRY(sys(symlinkat(target.c_str(), parent.get(), last_component(path).c_str()), "make the link {}", path));
    return {};
  }

  const channel::ContainerPlan& plan_;
  Fd root_;
  Fd place_;
  size_t mounted_ = 0;                // How many of the plan's mounts are in place.
  std::set<std::string> ours_;        // The image's entry is left out.
  std::set<std::string> on_the_way_;  // Made a folder of ours.
  std::set<std::string> mount_points_;
  std::vector<Fd> to_seal_;
};

Result<Fd> make_frozen_masks(int hidden) {
  for (const char* name : {"masks/folder", "empty", "frozen"}) TRY(make_folders_beneath(hidden, name));
  TRY(sys(fchmodat(hidden, "masks/folder", 0, 0), "make a mask"));
  TRY(open_beneath(hidden, "masks/file", O_RDONLY | O_CREAT | O_EXCL, 0));
  TRY(mount_frozen(join_path(kHiddenFolder, "masks"), join_path(kHiddenFolder, "empty"),
                   join_path(kHiddenFolder, "frozen")));
  return open_beneath(hidden, "frozen", O_PATH);
}

}  // namespace

Result<> mount_tmpfs(const std::string& path, const std::string& options) {
  return mount_new("tmpfs", path, MS_NODEV, options);
}

Result<> mount_frozen(const std::string& source, const std::string& empty, const std::string& path) {
  // Without an upper layer it needs two lower ones.
  return mount_new("overlay", path, MS_NODEV | MS_RDONLY, strf("lowerdir={}:{}", source, empty));
}

Result<> cover(const std::string& path) { return mount_new("tmpfs", path, MS_NODEV | MS_RDONLY, "mode=0"); }

Result<std::vector<init::LabelQueue>> enter_root(channel::ContainerPlan& plan, bool terminals) {
  const std::string place = join_path(kStage, "root");
  TRY(mount_tmpfs(place, "mode=755"));
  PodRoot root(plan, TRY(open_resolved(place, O_PATH)));
  TRY(root.take_image());
  TRY(root.mount_proc_and_dev(terminals));
  TRY(root.mount_trees());
  TRY(root.generate_files());
  TRY(root.freeze(place));
  TRY(root.enter());

  const Fd hidden = TRY(open_resolved(kHiddenFolder, O_PATH));
  init::Labels labels = TRY(init::Labels::mount(plan, hidden.get()));
  plan.pinned.insert(plan.pinned.end(), labels.paths_to_pin().begin(), labels.paths_to_pin().end());
  TRY(init::apply_masks(plan, hidden.get(), TRY(make_frozen_masks(hidden.get())).get()));
  TRY(cover(kHiddenFolder));
  return std::move(labels).watch();
}

}  // namespace sandboxctl::pod
