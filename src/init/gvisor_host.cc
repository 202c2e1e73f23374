#include "init/gvisor_host.h"

#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/beneath.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"
#include "channel/gvisor_plan.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "init/container.h"
#include "init/mount.h"
#include "init/runsc_launch.h"

namespace sandboxctl::init {
namespace {

/// How much of what runsc prints is kept, to explain its end.
constexpr size_t kMaxRunscOutput = 3072;

/// The wall time has not begun yet, so nothing else would end a start that hangs.
constexpr std::chrono::seconds kRunscPatience{120};

Result<> add_own_program(Blueprint& blueprint) {
  Fd folder = TRY(make_file_system("tmpfs", {{"mode", "755"}}, MOUNT_ATTR_NODEV));
  const Fd program = TRY(open_at(AT_FDCWD, kOwnProgram, O_RDONLY));
  const Fd copy = TRY(open_beneath(folder.get(), last_component(channel::kGvisorInit), O_WRONLY | O_CREAT, 0555));
  TRY(copy_rest(program.get(), copy.get(), "copy init"));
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

/// The broker reads the queues itself, so a label does not rest on gVisor or on anything in it.
Result<> hand_over_queues(std::vector<LabelQueue> labels, int channel_socket) {
  Link broker(TRY(duplicate(channel_socket)), 0);
  for (LabelQueue& label : labels) {
    broker.queue(channel::Frame(channel::MessageFrame{wire::encode(channel::FromInit(std::move(label.watched)))}),
                 std::move(label.queue));
  }
  return broker.drain();
}

/// gVisor runs the sandbox's code in host processes, and can wait for ever on one that was killed. Their threads are
/// processes too, which then die as orphans, and so as children of this one. runsc itself is left to its watch.
bool has_lost_a_process() {
  siginfo_t child{};
  return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && child.si_pid != 0 &&
         child.si_code != CLD_EXITED;
}

/// Passes on what init says inside, which is hostile once a command has run, until something ends.
class RunscWatch {
 public:
  RunscWatch(Link& supervisor, Link inside, Fd runsc, Fd output, channel::ContainerReady ready)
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
    TRY(poller.watch(runsc_.get(), EPOLLIN, [&](uint32_t) -> Result<> {
      TRY(hear_init(poller));
      keep_output();
      std::vector<std::string> lines;
      for (const std::string_view line : split(said_, '\n')) {
        // Each of its processes warns of what Filter::kRunsc refuses.
        if (!line.empty() && !line.contains("membarrier(")) lines.emplace_back(line);
      }
      siginfo_t end{};
      TRY(sys(waitid(P_PIDFD, static_cast<id_t>(runsc_.get()), &end, WEXITED), "wait for runsc"));
      const auto status = end.si_code == CLD_EXITED ? ExitStatus{end.si_status} : ExitStatus{.signal = end.si_status};
      return fail(strf("runsc {}{}{}", status.describe(), lines.empty() ? "" : ": ", join(lines, "\n")));
    }));
    const SystemClock clock;
    const Uptime deadline = clock.uptime() + kRunscPatience;
    for (std::optional<Uptime> lost;;) {
      // runsc has a second in which to end by itself, and say why.
      if (!lost && has_lost_a_process()) lost = clock.uptime();
      if (lost && clock.uptime() - *lost >= std::chrono::seconds(1)) return fail("a process of gVisor's was killed");
      if (ready_ && clock.uptime() > deadline) {
        return fail(strf("gVisor did not start within {} s", kRunscPatience.count()),
                    "if sandbox.resources limits the sandbox tightly, raise cpu_millis or memory_mb");
      }
      TRY(poller.dispatch(std::chrono::seconds(1)));
    }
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
  Fd runsc_;  // A pidfd.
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
  const std::string configuration = final_configuration(std::move(runsc_plan), !labels.empty());
  TRY(hand_over_queues(std::move(labels), channel_socket.get()));
  if (plan.writes_to_host) TRY(confine::apply_filter(confine::Filter::kNoSetIdBits));
  TRY(confine::apply_filter(confine::Filter::kRunsc));

  FdPair link = TRY(make_socket_pair());
  FdPair output = TRY(make_pipe());
  const pid_t child = TRY(start_runsc(std::move(programs), configuration, link.second.get(), output.second.get()));
  Fd process = TRY(sys_fd(syscall(SYS_pidfd_open, child, 0), "watch runsc"));
  for (Fd* given : {&output.second, &link.second, &channel_socket}) given->close();
  TRY(confine::drop_privileges());

  Link inside(std::move(link.first), channel::kMaxFrameToHost);
  // If runsc has gone already, the watch says why.
  std::ignore = inside.send(plan);
  return RunscWatch(supervisor, std::move(inside), std::move(process), std::move(output.first), std::move(ready)).run();
}

}  // namespace sandboxctl::init
