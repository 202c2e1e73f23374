#include "init/container.h"

#include <linux/keyctl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "init/masks.h"
#include "init/mount.h"
#include "init/root.h"

namespace sandboxctl::init {
namespace {

using channel::ContainerPlan;
using confine::Landlock;

Result<std::deque<Fd>> receive_trees(Link& supervisor, const ContainerPlan& plan) {
  std::deque<Fd> trees;
  for (const channel::Mount& mount : plan.mounts) {
    if (std::holds_alternative<channel::PassedTree>(mount.source)) trees.push_back(TRY(receive_tree(supervisor)));
  }
  return trees;
}

/// Each of these belongs to one of the sandbox's own namespaces.
Result<> set_sysctls(int proc) {
  // With a user namespace of its own the workload would have capabilities again, and most of the kernel in reach.
  TRY(write_control(proc, "sys/user/max_user_namespaces", "0"));
  TRY(write_control(proc, "sys/net/ipv4/ip_unprivileged_port_start", "0"));
  return make_read_only(TRY(open_beneath(proc, "sys", O_PATH)).get());
}

Result<std::vector<LabelQueue>> build_root(Blueprint& blueprint, Link& supervisor, Result<> (*set_up_proc)(int)) {
  ContainerPlan& plan = blueprint.plan;
  Root root = TRY(Root::make(plan));
  TRY(set_up_proc(TRY(root.mount_proc_and_dev()).get()));
  const auto begin_fill = [&](channel::OwnFolder which, Fd folder) {
    return supervisor.send(channel::SetUpReport(channel::FolderMounted{which}), std::move(folder));
  };
  const auto await_fill = [&]() -> Result<> {
    TRY(supervisor.receive<channel::FolderFilled>());
    return {};
  };
  TRY(root.mount_trees(std::move(blueprint.trees), {begin_fill, await_fill}));
  TRY(root.generate_files());
  TRY(root.enter());
  Labels labels = TRY(Labels::mount(plan, root.hidden_folder()));
  plan.pinned.insert(plan.pinned.end(), labels.paths_to_pin().begin(), labels.paths_to_pin().end());
  TRY(apply_masks(plan, root.hidden_folder()));
  TRY(root.seal());
  return std::move(labels).watch();
}

/// A second opinion on what the mounts already say. It also covers what they cannot: files reached through /proc.
Result<Landlock> list_file_rights(const ContainerPlan& plan, Landlock::Reach reach) {
  Landlock rights = TRY(Landlock::make(reach));
  const auto allow = [&](const std::string& path, Landlock::Access access) -> Result<> {
    const auto place = open_resolved(path, O_PATH);
    if (!place && place.error().errnum == ENOENT) return {};  // Under a mask.
    return place ? rights.allow(place->get(), access) : Failure(place.error());
  };
  TRY(allow("/", Landlock::Access::kReadAndRun));
  TRY(allow("/dev", Landlock::Access::kUseExisting));
  TRY(allow("/proc", Landlock::Access::kUseExisting));
  for (const channel::Mount& mount : plan.mounts) {
    if (mount.writable) TRY(allow(mount.target, Landlock::Access::kEverything));
  }
  return rights;
}

Result<> apply_filters(const ContainerPlan& plan) {
  std::vector filters{confine::Filter::kSandbox};
  if (writes_to_host(plan)) filters.push_back(confine::Filter::kNoSetIdBits);
  return confine::apply_filters(filters);
}

}  // namespace

bool writes_to_host(const ContainerPlan& plan) {
  return std::ranges::any_of(plan.mounts, [](const channel::Mount& mount) { return mount.granted && mount.writable; });
}

channel::ContainerReady readiness(const std::vector<LabelQueue>& labels) {
  channel::ContainerReady ready;
  for (const LabelQueue& label : labels) {
    if (!label.has_match) ready.unmatched_labels.push_back(label.watched.label);
  }
  return ready;
}

Result<Blueprint> receive_blueprint(Link& supervisor) {
  // A network namespace is the slowest to make, and meanwhile the supervisor works the plan out.
  TRY(sys(unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS), "make the sandbox's namespaces"));
  ContainerPlan plan = TRY(supervisor.receive<ContainerPlan>()).message;
  const rlimit open_files = TRY(confine::raise_open_files_limit());
  std::deque<Fd> trees = TRY(receive_trees(supervisor, plan));
  return Blueprint{std::move(plan), std::move(trees), open_files};
}

Result<> take_identity(const ContainerPlan& plan) {
  TRY(confine::become_user(channel::kSandboxUser));
  umask(022);
  // Only now, so that the cgroup that this process has joined is the root of what it sees.
  TRY(sys(unshare(CLONE_NEWCGROUP), "make a cgroup namespace"));
  TRY(sys(sethostname(plan.host_name.data(), plan.host_name.size()), "set the host name"));
  TRY(sys(setdomainname("", 0), "clear the domain name"));
  // A kernel without keyrings has none to inherit.
  if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) < 0 && errno != ENOSYS) {
    Error error = fail_errno(errno, "leave the caller's keyring").error();
    if (error.errnum == EDQUOT) {
      error.remedy =
          "each sandbox takes one of this user's keys; allow more with: "
          "sudo sysctl kernel.keys.maxkeys=20000 kernel.keys.maxbytes=500000";
    }
    return Failure(std::move(error));
  }
  return {};
}

Result<std::vector<LabelQueue>> build_root_for_runsc(Blueprint& blueprint, Link& supervisor) {
  return build_root(blueprint, supervisor, [](int) { return Result<>(); });
}

Result<Surroundings> set_up_container(Link& supervisor) {
  Blueprint blueprint = TRY(receive_blueprint(supervisor));
  const ContainerPlan& plan = blueprint.plan;

  TRY(take_identity(plan));
  CaptureSockets sockets = TRY(set_up_network(plan.network));
  std::vector<LabelQueue> labels = TRY(build_root(blueprint, supervisor, set_sysctls));
  Landlock rights = TRY(list_file_rights(plan, Landlock::Reach::kOwnDomain));
  Landlock task_rights = TRY(list_file_rights(plan, Landlock::Reach::kWholeEnclosure));
  TRY(confine::drop_privileges_but_tracing());
  TRY(Landlock::enclose());
  TRY(apply_filters(plan));
  Fd execs = TRY(confine::gate_execs());

  return Surroundings{
      std::move(sockets), {std::move(rights), plan.limits, blueprint.open_files, std::move(task_rights)},
      plan.workspace,     plan.transfer,
      std::move(execs),   std::move(labels)};
}

}  // namespace sandboxctl::init
