#include "tiers/container.h"

#include <sched.h>
#include <sys/mman.h>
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

/// Init adds the cgroup namespace itself.
constexpr uint64_t kNamespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;

/// Init runs from a sealed copy, so that no /proc/PID/exe inside leads to the file on the host.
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

std::vector<Unenforceable> Container::reserve(const policy::Policy& policy) {
  workspace::Scratch::sweep(host_.state);
  auto missing = cgroup_.apply(policy.sandbox, host_);
  std::ranges::move(check_workspace_bound(policy), std::back_inserter(missing));
  return missing;
}

Result<channel::ContainerReady> Container::launch(const Spec& spec, Fd channel) {
  const Fd program = TRY(sealed_copy(join_path(host_.programs, "sandboxctl-init")));
  if (auto started = start_init(program.get(), std::move(channel)); !started)
    return Failure(explained(started.error()));
  channel::ContainerPlan plan = TRY(make_plan(spec));
  const auto fills = std::ranges::count_if(plan.mounts, [](const auto& mount) { return mount.filled_as.has_value(); });
  TRY(send_plan(std::move(plan), program.get()));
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

Result<> Container::start_init(int program, Fd channel) {
  FdPair link = TRY(make_socket_pair());
  static_assert(channel::kSetUpLinkFd == 3 && channel::kChannelFd == 4);
  SpawnOptions options{.program = "sandboxctl-init",
                       .program_fd = program,
                       .arguments = init_arguments(),
                       .descriptors = {-1, -1, -1, link.second.get(), channel.get()},
                       .directory = "/",
                       .namespaces = kNamespaces};
  cgroup().place(options);
  init_.emplace(TRY(Process::spawn(options)));
  // Init also watches this link, and exits when it closes: so the sandbox ends however this process does.
  link_.emplace(std::move(link.first), channel::kMaxFrameToHost);
  return map_sandbox_user(*init_, host_.sandbox_id);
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

Result<> Container::send_plan(channel::ContainerPlan plan, int program) {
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
    const auto lent = mount.granted ? lend_tree_to(trees.back().get(), *host_.sandbox_id, program) : Result<>();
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
  if (const auto said = link_->try_receive<channel::SetUpReport>(); said && *said) {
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
