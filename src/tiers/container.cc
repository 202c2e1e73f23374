#include "tiers/container.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "tiers/container_plan.h"
#include "tiers/host_rules.h"
#include "tiers/user_namespace.h"

namespace sandboxctl::tiers {
namespace {

/// Init adds the others itself, while this process goes on.
constexpr uint64_t kNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID;

}  // namespace

std::vector<Unenforceable> Container::reserve(const policy::Policy& policy) {
  workspace::Scratch::sweep(host_.state);
  auto missing = cgroup_.apply(policy.sandbox, host_);
  std::ranges::move(check_workspace_bound(policy), std::back_inserter(missing));
  return missing;
}

Result<> Container::get_ready(int channel) {
  auto started = start_init(channel);
  return started ? started : Failure(explained(started.error()));
}

Result<channel::ContainerReady> Container::launch(const Spec& spec, Fd channel) {
  if (!init_) TRY(get_ready(channel.get()));
  channel.close();
  if (auto mapped = map_sandbox_user(*init_, host_.sandbox_id); !mapped) {
    return Failure(init_->ends_within({}) ? cause_of_loss() : explained(mapped.error()));
  }
  channel::ContainerPlan plan = TRY(make_plan(spec));
  const auto fills = std::ranges::count_if(plan.mounts, [](const auto& mount) { return mount.filled_as.has_value(); });
  TRY(send_plan(std::move(plan)));
  channel::ContainerReady ready = TRY(await_ready(spec, fills));
  if (spec.expects_companions && first_ == nullptr) {
    lent_workspace_ = TRY(LentFolder::of(*init_, spec.sandbox.workspace.path));
  }
  return ready;
}

Result<std::unique_ptr<Companion>> Container::launch_companion(const Spec& spec, Fd channel) {
  struct Second final : Companion {
    std::unique_ptr<Sandbox> sandbox;
  };
  CHECK(lent_workspace_.has_value());
  auto second = std::make_unique<Second>();
  second->sandbox = TRY(make_sandbox(spec.sandbox.tier, host_));
  dynamic_cast<Container&>(*second->sandbox).first_ = this;
  TRY(second->sandbox->launch(spec, std::move(channel)));
  return second;
}

Result<> Container::start_init(int channel) {
  FdPair link = TRY(make_socket_pair());
  static_assert(channel::kSetUpLinkFd == 3 && channel::kChannelFd == 4);
  // No /proc/PID/exe inside may lead to a file of the host's that could be written.
  SpawnOptions options{.program = join_path(host_.programs, "sandboxctl-init"),
                       .arguments = init_arguments(),
                       .descriptors = {-1, -1, -1, link.second.get(), channel},
                       .directory = "/",
                       .namespaces = kNamespaces,
                       .mounts_program_read_only = true};
  cgroup().place(options);
  init_.emplace(TRY(spawn_init(std::move(options))));
  // Init also watches this link, and exits when it closes: so the sandbox ends however this process does.
  link_.emplace(std::move(link.first), channel::kMaxFrameToHost);
  return {};
}

Result<channel::HostTree> Container::make_workspace_folder() {
  scratch_.emplace(TRY(workspace::Scratch::make(host_.state, host_.run)));
  const Fd folder = TRY(make_folders_beneath(scratch_->fd(), "workspace"));
  if (const auto id = host_.sandbox_id) {
    TRY(sys(fchownat(folder.get(), "", *id, *id, AT_EMPTY_PATH), "give the workspace to user {}", *id));
  }
  const std::string resolved = TRY(real_path(join_path(scratch_->path(), "workspace")));
  const struct stat status = TRY(stat_of(folder.get()));
  return channel::HostTree{resolved, status.st_dev, status.st_ino};
}

Result<channel::ContainerPlan> Container::make_plan(const Spec& spec) {
  ContainerFacts facts{.cgroup_limits_processes = cgroup().limits("pids")};
  facts.root = TRY(survey_root(spec));
  if (first_ != nullptr) {
    facts.workspace_folder = channel::HostTree{};  // send_plan() puts the first sandbox's in its place.
    return plan_container(spec, facts);
  }
  facts.workspace_folder = spec.workspace_folder;
  if (!spec.sandbox.workspace.max_bytes && !spec.workspace_folder)
    facts.workspace_folder = TRY(make_workspace_folder());
  return plan_container(spec, facts);
}

Result<> Container::send_plan(channel::ContainerPlan plan) {
  std::vector<Fd> trees;
  for (channel::Mount& mount : plan.mounts) {
    if (first_ != nullptr && mount.target == plan.workspace && !mount.granted) {
      trees.push_back(TRY(first_->lent_workspace_->copy()));
      mount.source = channel::PassedTree{};
      continue;
    }
    const auto* source = std::get_if<channel::HostTree>(&mount.source);
    if (!host_.sandbox_id || source == nullptr) continue;
    // The sandbox's id can open the host's /usr by itself, but not an image in the state directory.
    if (mount.hosts_files && !mount.granted && source->path == mount.target) continue;
    trees.push_back(TRY(detach_tree(*source)));
    const auto lent = mount.granted ? lend_tree_to(trees.back().get(), *host_.sandbox_id,
                                                   join_path(host_.programs, "sandboxctl-init"))
                                    : Result<>();
    // Without the mapping a read-only grant shows what every user may see, which is less and not more.
    if (!lent && mount.writable) {
      return fail_within(strf("as root, {} cannot be granted for writing", source->path), lent.error(),
                         "use a folder on ext4, XFS or Btrfs, or run sandboxctl as the folder's owner");
    }
    mount.source = channel::PassedTree{};
  }
  link_->queue(plan);
  for (Fd& tree : trees) link_->queue(channel::PassedTree{}, std::move(tree));
  follow_plan(plan, *link_);
  if (!link_->drain()) return Failure(cause_of_loss());
  return {};
}

Result<channel::ContainerReady> Container::await_ready(const Spec& spec, ptrdiff_t fills) {
  for (;;) {
    auto report = link_->receive<channel::SetUpReport>();
    if (!report) return Failure(cause_of_loss());
    if (const auto* ready = std::get_if<channel::ContainerReady>(&report->message)) return *ready;
    if (const auto* error = std::get_if<Error>(&report->message)) return Failure(explained(*error));

    if (!spec.fill || !report->descriptor) return fail("init did not hand over the workspace");
    TRY(spec.fill(std::get<channel::FolderMounted>(report->message).which, std::move(report->descriptor)));
    if (!link_->send(channel::FolderFilled{})) return Failure(cause_of_loss());
    if (--fills == 0 && spec.meanwhile) TRY(spec.meanwhile());
  }
}

// When PID 1 dies the kernel kills the rest of its namespace, and PID 1 cannot be reaped until they are all gone.
void Container::kill() {
  if (init_) init_->send_signal(SIGKILL);
}

void Container::await_death() {
  if (init_) init_->wait();
}

Error Container::cause_of_loss() {
  if (!init_->ends_within(std::chrono::seconds(1))) kill();
  const ExitStatus status = init_->wait();
  // Init does not wait for a folder to be filled, so other reports can come before its last.
  for (;;) {
    const auto said = link_->try_receive<channel::SetUpReport>();
    if (!said || !*said) break;
    if (const auto* error = std::get_if<Error>(&(*said)->message)) return explained(*error);
  }
  if (std::ranges::count(limits_hit(), "memory_mb") != 0) {
    return {"the sandbox ran out of memory, and the kernel killed its init", "raise sandbox.resources.memory_mb",
            ENOMEM};
  }
  return {"the sandbox's init " + status.describe()};
}

Error Container::explained(Error error) const {
  return explain_refusal(std::move(error), read_namespace_rules(), join_path(host_.programs, "sandboxctl"));
}

}  // namespace sandboxctl::tiers
