#include "init/gvisor_host.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "channel/gvisor_plan.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "init/container.h"
#include "init/mount.h"

namespace sandboxctl::init {
namespace {

/// How much of what runsc prints is kept, to explain its end.
constexpr size_t kMaxRunscOutput = 2048;

/// A detached mount, and where it goes in runsc's root.
struct StagedTree {
  std::string path;
  Fd tree;
};

Result<StagedTree> stage_tree(const std::string& source, std::string path) {
  Fd tree = TRY(copy_tree(TRY(open_resolved(source, O_PATH)).get()));
  TRY(restrict_tree(tree.get(), Writable::kNo));
  return StagedTree{std::move(path), std::move(tree)};
}

/// Newer releases of runsc look for further programs in a folder beside their own.
Result<std::vector<StagedTree>> stage_programs(const std::string& runsc) {
  std::vector<StagedTree> trees;
  trees.push_back(TRY(stage_tree(runsc, "bin/runsc")));
  auto beside = stage_tree(join_path(parent_path(runsc), "gvisor-bin"), "bin/gvisor-bin");
  if (beside || beside.error().errnum != ENOENT) trees.push_back(TRY(std::move(beside)));
  return trees;
}

Result<> add_own_program(Blueprint& blueprint) {
  Fd folder = TRY(make_file_system("tmpfs", {{"mode", "755"}}, MOUNT_ATTR_NODEV));
  const Fd program = TRY(open_at(AT_FDCWD, "/proc/self/exe", O_RDONLY));
  const Fd copy = TRY(open_beneath(folder.get(), last_component(channel::kGvisorInit), O_WRONLY | O_CREAT, 0555));
  while (TRY(sys(sendfile(copy.get(), program.get(), nullptr, size_t{1} << 30), "copy init")) > 0) {
  }
  TRY(open_beneath(folder.get(), last_component(channel::kGvisorMask), O_RDONLY | O_CREAT, 0));
  std::vector<channel::Mount>& mounts = blueprint.plan.mounts;
  mounts.insert(mounts.begin(), {std::string(channel::kGvisorInitFolder), channel::PassedTree{}});
  blueprint.trees.push_front(std::move(folder));
  return {};
}

/// Takes from `plan` what is denied in gVisor's own folders.
channel::GvisorPlan plan_for_inside(channel::ContainerPlan& plan, rlimit open_files) {
  channel::GvisorPlan inside{plan.workspace,      plan.network,        plan.limits,
                             open_files.rlim_cur, open_files.rlim_max, writes_to_host(plan)};
  std::ranges::copy_if(plan.denied, std::back_inserter(inside.denied), channel::is_gvisors_own);
  std::erase_if(plan.denied, channel::is_gvisors_own);
  return inside;
}

/// Leaves out each mount that a mask has covered. gVisor opens each that it is given, which would count as reading a
/// labelled file, so with labels it also leaves out single files that cannot be written.
std::string final_configuration(channel::RunscPlan plan, bool has_labels) {
  for (const channel::UncachedMount& mount : plan.uncached) {
    const auto place = open_resolved(mount.target, O_PATH);
    const auto status = place ? stat_of(place->get()) : Failure(place.error());
    if (status && (S_ISDIR(status->st_mode) || mount.writable || !has_labels)) continue;
    if (const size_t start = plan.configuration.find(mount.text); start != std::string::npos) {
      plan.configuration.erase(start, mount.text.size());
    }
  }
  return std::move(plan.configuration);
}

/// Moves the sandbox's finished root to kGvisorRoot, in a small new one that holds what runsc needs.
Result<> enter_stage(std::vector<StagedTree> trees, const std::string& configuration) {
  constexpr unsigned kInert = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
  trees.push_back({"proc", TRY(make_file_system("proc", {}, kInert))});
  trees.push_back({"dev/null", TRY(copy_tree(TRY(open_resolved("/dev/null", O_PATH)).get()))});
  const Fd stage = TRY(make_file_system("tmpfs", {{"size", "16m"}, {"mode", "755"}}, kInert));
  TRY(attach(stage.get(), TRY(open_resolved("/proc", O_PATH)).get()));
  for (const auto& [path, tree] : trees) {
    const Fd parent = TRY(make_folders_beneath(stage.get(), parent_path("/" + path)));
    const Fd place = TRY(S_ISDIR(TRY(stat_of(tree.get())).st_mode)
                             ? make_folders_beneath(parent.get(), last_component(path))
                             : open_beneath(parent.get(), last_component(path), O_RDONLY | O_CREAT, 0644));
    TRY(attach(tree.get(), place.get()));
  }
  const std::string root(channel::kGvisorRoot);
  for (const std::string& folder : {root, std::string("/tmp"), std::string("/run")}) {
    TRY(make_folders_beneath(stage.get(), folder));
  }
  TRY(write_all(TRY(open_beneath(stage.get(), "run/config.json", O_WRONLY | O_CREAT, 0600)).get(), configuration));
  TRY(sys(fchdir(stage.get()), "enter runsc's root"));
  TRY(sys(syscall(SYS_pivot_root, ".", ("." + root).c_str()), "change to runsc's root"));
  // gVisor shows a /proc of its own. The host's, and what is hidden beneath that, must be out of its reach too.
  const Fd cover = TRY(make_file_system("tmpfs", {{"mode", "555"}}, kInert | MOUNT_ATTR_RDONLY));
  return attach(cover.get(), TRY(open_resolved(root + "/proc", O_PATH)).get());
}

/// runsc wants to be root of its namespace. In a further one it also cannot undo any mount, or make one writable.
Result<> become_root_of_nothing() {
  TRY(sys(prctl(PR_SET_DUMPABLE, 1), "own this process's files in /proc"));
  TRY(sys(unshare(CLONE_NEWUSER | CLONE_NEWNS), "make namespaces for runsc"));
  const std::string map = strf("0 {} 1\n", channel::kSandboxUser);
  TRY(write_control(AT_FDCWD, "/proc/self/setgroups", "deny"));
  TRY(write_control(AT_FDCWD, "/proc/self/uid_map", map));
  return write_control(AT_FDCWD, "/proc/self/gid_map", map);
}

/// The broker reads the queues itself, so a label does not rest on gVisor or on anything in it.
Result<> hand_over_queues(std::vector<LabelQueue> labels, int channel_socket) {
  Link broker(TRY(duplicate(channel_socket)), 0);
  for (LabelQueue& label : labels) {
    broker.queue(channel::Frame(channel::MessageFrame{wire::encode(channel::FromInit(std::move(label.watched)))}),
                 std::move(label.queue));
  }
  return broker.drain();
}

Result<Process> start_runsc(int output, int link, int channel_socket) {
  static_assert(channel::kSetUpLinkFd == 3 && channel::kChannelFd == 4);
  return Process::spawn({
      .program = "/bin/runsc",
      .arguments = {"runsc", "--root=/run/state",
                    "--rootless",        // Only one id is mapped.
                    "--ignore-cgroups",  // It is in ours already.
                    "--network=none",
                    "--net-raw",  // For init alone, whose packet rules are set through a raw socket.
                    // Mounts keep a file from being renamed or removed only in their own namespace: the gofer's.
                    "--directfs=false", "--overlay2=none", "--file-access-mounts=shared", "--host-uds=none",
                    "--host-fifo=none", "run", "--bundle=/run", "--pass-fd=3:3", "--pass-fd=4:4",
                    "sandbox"},
      .descriptors = {-1, output, output, link, channel_socket},
      .directory = "/",
  });
}

/// Passes on what init says inside, which is hostile once a command has run, until something ends.
class RunscWatch {
 public:
  RunscWatch(Link& supervisor, Link inside, Process runsc, Fd output, channel::ContainerReady ready)
      : supervisor_(supervisor),
        inside_(std::move(inside)),
        runsc_(std::move(runsc)),
        output_(std::move(output)),
        ready_(std::move(ready)) {}

  Result<> run() {
    Poller poller = TRY(Poller::make());
    TRY(set_nonblocking(output_.get()));
    TRY(poller.watch(supervisor_.fd(), EPOLLIN, [](uint32_t) -> Result<> { return fail_errno(EPIPE, "go on alone"); }));
    TRY(poller.watch(inside_.fd(), EPOLLIN, [&](uint32_t) { return hear_init(poller); }));
    TRY(poller.watch(output_.get(), EPOLLIN, [&](uint32_t) -> Result<> {
      if (!keep_output()) poller.forget(output_.get());
      return {};
    }));
    TRY(poller.watch(runsc_.pidfd(), EPOLLIN, [&](uint32_t) -> Result<> {
      TRY(hear_init(poller));
      keep_output();
      said_.erase(said_.find_last_not_of('\n') + 1);
      return fail(strf("runsc {}{}{}", runsc_.wait().describe(), said_.empty() ? "" : ": ", said_));
    }));
    for (;;) TRY(poller.dispatch());
  }

 private:
  Result<> hear_init(Poller& poller) {
    const auto report = inside_.try_receive<channel::SetUpReport>();
    if (!report) poller.forget(inside_.fd());
    if (!report || !*report) return {};
    if (const auto* error = std::get_if<Error>(&(*report)->message)) return fail_within("under gVisor", *error);
    if (!ready_) return fail("init became ready twice");
    return supervisor_.send(channel::SetUpReport(*std::exchange(ready_, std::nullopt)));
  }

  /// Says whether more can come.
  bool keep_output() {
    std::array<char, 4096> buffer;
    const ssize_t size = read(output_.get(), buffer.data(), buffer.size());
    if (size > 0) said_.append(buffer.data(), std::min(static_cast<size_t>(size), kMaxRunscOutput - said_.size()));
    return size != 0;
  }

  Link& supervisor_;
  Link inside_;
  Process runsc_;
  Fd output_;
  std::optional<channel::ContainerReady> ready_;
  std::string said_;
};

}  // namespace

Result<> host_gvisor(Link& supervisor, const std::string& runsc) {
  Fd channel_socket(channel::kChannelFd);
  Blueprint blueprint = TRY(receive_blueprint(supervisor));
  const channel::GvisorPlan plan = plan_for_inside(blueprint.plan, blueprint.open_files);
  channel::RunscPlan runsc_plan = TRY(supervisor.receive<channel::RunscPlan>()).message;
  std::vector<StagedTree> programs = TRY(stage_programs(runsc));

  TRY(take_identity(blueprint.plan));
  TRY(add_own_program(blueprint));
  std::vector<LabelQueue> labels = TRY(build_root_for_runsc(blueprint, supervisor));
  channel::ContainerReady ready = readiness(labels);
  TRY(enter_stage(std::move(programs), final_configuration(std::move(runsc_plan), !labels.empty())));
  TRY(hand_over_queues(std::move(labels), channel_socket.get()));
  TRY(become_root_of_nothing());
  if (plan.writes_to_host) TRY(confine::apply_filter(confine::Filter::kNoSetIdBits));

  FdPair link = TRY(make_socket_pair());
  FdPair output = TRY(make_pipe());
  Process process = TRY(start_runsc(output.second.get(), link.second.get(), channel_socket.get()));
  for (Fd* given : {&output.second, &link.second, &channel_socket}) given->close();
  TRY(confine::drop_privileges());

  Link inside(std::move(link.first), channel::kMaxFrameToHost);
  // If runsc has gone already, the watch says why.
  std::ignore = inside.send(plan);
  return RunscWatch(supervisor, std::move(inside), std::move(process), std::move(output.first), std::move(ready)).run();
}

}  // namespace sandboxctl::init
