#include "init/root.h"

#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "init/mount.h"

namespace sandboxctl::init {
namespace {

using channel::Mount;

Result<Fd> make_tmpfs(uint64_t bytes, uint64_t inodes, uint32_t mode) {
  return make_file_system(
      "tmpfs", {{"size", strf("{}", bytes)}, {"nr_inodes", strf("{}", inodes)}, {"mode", strf("{:o}", mode)}},
      MOUNT_ATTR_NODEV);
}

}  // namespace

Result<Root> Root::make(const channel::ContainerPlan& plan) {
  // First, so that nothing below can propagate to the host.
  TRY(sys(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private"));
  Fd root = TRY(make_tmpfs(uint64_t{64} << 20, 65536, 0755));
  // Absolute paths still start under this mount, so the host's files can be opened until enter().
  const Fd old_root = TRY(open_at(AT_FDCWD, "/", O_PATH));
  TRY(attach(root.get(), old_root.get()));
  return Root(plan, std::move(root));
}

Result<Fd> Root::mount_proc_and_dev() {
  hidden_ = TRY(make_folders_beneath(root_.get(), "proc"));
  auto proc = make_file_system("proc", {}, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
  if (!proc) {
    // The kernel refuses a new /proc that would show what the present one has covered up.
    return fail_within("parts of this host's /proc are masked, as in a container", proc.error(),
                       "start the container with --security-opt systempaths=unconfined (Docker), --security-opt "
                       "unmask=ALL (Podman)\nor procMount: Unmasked (Kubernetes); in a systemd unit, turn off "
                       "ProtectKernelTunables and ProtectKernelLogs");
  }
  TRY(attach(proc->get(), hidden_.get()));
  TRY(mount_devices());
  return proc;
}

Result<> Root::mount_devices() {
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    const Fd source = TRY(open_resolved(device, O_PATH));
    const Fd tree = TRY(copy_tree(source.get()));
    // Read-only stops changes to the host's node, not writes to the device.
    TRY(add_attributes(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC));
    TRY(attach(tree.get(), TRY(mount_point(device, false)).get()));
  }
  // A new instance, which has none of the host's terminals.
  const Fd terminals =
      TRY(make_file_system("devpts", {{"ptmxmode", "666"}, {"mode", "600"}, {"max", "256"}}, MOUNT_ATTR_NOEXEC));
  return attach(terminals.get(), TRY(mount_point("/dev/pts", true)).get());
}

Result<Fd> Root::own_parent(const std::string& path) const {
  for (const Mount& mount : std::span(plan_->mounts).first(mounted_) | std::views::reverse) {
    if (!path_beneath(path, mount.target)) continue;
    if (!mount.hosts_files) break;
    return fail(strf("{} does not exist, and making it would change the host's folder at {}", path, mount.target),
                "make it there yourself, or choose a path outside that folder");
  }
  return make_folders_beneath(root_.get(), parent_path(path));
}

// No link is followed: a project or a grant could hold one that leads the mount over something else.
Result<Fd> Root::mount_point(const std::string& path, bool folder) const {
  auto existing = open_beneath(root_.get(), path.substr(1), O_PATH);
  if (existing) {
    if (S_ISDIR(TRY(stat_of(existing->get())).st_mode) == folder) return existing;
    return fail(strf("{} is there already, and is {}a folder", path, folder ? "not " : ""), "choose another path");
  }
  if (existing.error().errnum == ELOOP) {
    return fail(strf("{} is, or lies behind, a symbolic link", path), "name the place that the link leads to");
  }
  if (existing.error().errnum != ENOENT) return existing;
  const Fd parent = TRY(own_parent(path));
  if (folder) return make_folders_beneath(parent.get(), last_component(path));
  return open_beneath(parent.get(), last_component(path), O_RDONLY | O_CREAT | O_EXCL, 0644);
}

Result<Fd> Root::open_source(const Mount& mount, std::deque<Fd>& passed) const {
  return std::visit(
      Overloaded{
          [&](const channel::HostTree& host) -> Result<Fd> { return copy_tree(TRY(channel::reopen(host)).get()); },
          [&](const channel::MemoryTree& memory) {
            return make_tmpfs(memory.max_bytes, memory.max_inodes, memory.mode);
          },
          [&](channel::PassedTree) -> Result<Fd> {
            CHECK(!passed.empty());
            Fd tree = std::move(passed.front());
            passed.pop_front();
            return tree;
          },
          [&](channel::SameTree) -> Result<Fd> {
            auto place = open_beneath(root_.get(), mount.target.substr(1), O_PATH);
            if (!place) place = mount_point(mount.target, true);
            return copy_tree(TRY(std::move(place)).get());
          },
      },
      mount.source);
}

Result<Fd> Root::mount_tree(const Mount& mount, std::deque<Fd>& passed) {
  Fd tree = TRY(open_source(mount, passed));
  // The host's files are read-only from the first moment. Our own stay writable until they are complete.
  TRY(restrict_tree(tree.get(), Writable{mount.writable || !mount.hosts_files}));
  const bool folder = S_ISDIR(TRY(stat_of(tree.get())).st_mode);
  TRY(attach(tree.get(), TRY(mount_point(mount.target, folder)).get()));
  return tree;
}

Result<> Root::await_fills() {
  for (; !filling_.empty(); filling_.pop_back()) TRY(filler_.await());
  return {};
}

Result<> Root::await_fills_around(const std::string& path) {
  const auto holds = [&](const std::string& folder) { return path_beneath(path, folder).has_value(); };
  return std::ranges::any_of(filling_, holds) ? await_fills() : Result<>();
}

Result<> Root::mount_trees(std::deque<Fd> passed, Filler filler) {
  filler_ = std::move(filler);
  for (const Mount& mount : plan_->mounts) {
    TRY(await_fills_around(mount.target));
    auto tree = mount_tree(mount, passed);
    if (!tree) return fail_within("cannot mount " + mount.target, tree.error());
    ++mounted_;
    if (mount.filled_as) {
      Fd folder = TRY(open_beneath(TRY(copy_tree(tree->get())).get(), "", O_RDONLY | O_DIRECTORY));
      TRY(filler_.begin(*mount.filled_as, std::move(folder)));
      filling_.push_back(mount.target);
    }
    if (!mount.writable && !mount.hosts_files) to_seal_.push_back(std::move(*tree));
  }
  return {};
}

Result<> Root::generate_files() {
  for (const auto& [path, target] : plan_->links) {
    TRY(await_fills_around(path));
    const Fd parent = TRY(own_parent(path));
    TRY(sys(symlinkat(target.c_str(), parent.get(), last_component(path).c_str()), "make the link {}", path));
  }
  for (const auto& [path, content, executable] : plan_->files) {
    TRY(await_fills_around(path));
    const Fd parent = TRY(own_parent(path));
    const auto file =
        open_beneath(parent.get(), last_component(path), O_WRONLY | O_CREAT | O_TRUNC, executable ? 0755 : 0644);
    const auto written = file ? write_all(file->get(), content) : Failure(file.error());
    if (!written) return fail_within("cannot write " + path, written.error());
  }
  return await_fills();
}

Result<> Root::enter() { return enter_root(root_.get()); }

Result<> Root::seal() {
  for (const Fd& tree : to_seal_) TRY(add_attributes(tree.get(), MOUNT_ATTR_RDONLY));
  return add_attributes(root_.get(), MOUNT_ATTR_RDONLY);
}

}  // namespace sandboxctl::init
