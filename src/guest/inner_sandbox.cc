#include "guest/inner_sandbox.h"

#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <array>
#include <cstring>

#include "base/file.h"
#include "base/process.h"
#include "guest/inner_cgroup.h"
#include "guest/inner_files.h"

namespace sandboxctl::guest {
namespace {

/// The machine has no clock or source of entropy to rely on, and a kernel's own limits are lower than any host's.
Result<> settle_machine(const Launch& launch) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(launch.since_epoch);
  const timespec now{seconds.count(), (launch.since_epoch - seconds).count()};
  TRY(sys(clock_settime(CLOCK_REALTIME, &now), "set the clock"));

  struct {
    int bits = 256;
    int size = 32;
    std::array<char, 32> bytes{};
  } entropy;
  launch.entropy.copy(entropy.bytes.data(), entropy.bytes.size());
  TRY(sys(ioctl(TRY(open_at(AT_FDCWD, "/dev/urandom", O_WRONLY)).get(), RNDADDENTROPY, &entropy), "add entropy"));

  const rlimit open_files{1024, rlim_t{1} << 20};
  const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
  TRY(sys(setrlimit(RLIMIT_NOFILE, &open_files), "raise the limit on open files"));
  TRY(sys(setrlimit(RLIMIT_NPROC, &unlimited), "raise the limit on processes"));
  return write_control(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", "1048576");
}

class InnerSandbox {
 public:
  InnerSandbox(uint32_t index, const Ports& ports, int program) : index_(index), ports_(ports), program_(program) {}

  Result<> run() {
    Link host(TRY(socket_for_port(port(Port::kControl))), channel::kMaxSetUpFrame);
    if (index_ == 0) TRY(host.send(FromGuest(Booted{})));
    for (;;) {
      std::array<pollfd, 2> waiting{{{host.fd(), POLLIN}, {init_ ? init_->pidfd() : -1, POLLIN}}};
      TRY(sys(uninterrupted([&] { return poll(waiting.data(), waiting.size(), -1); }), "wait for the host"));
      if (waiting[1].revents != 0) TRY(host.send(FromGuest(Lost{cause_of_loss()})));
      if (waiting[0].revents == 0) continue;
      ToGuest request = TRY(host.receive<ToGuest>()).message;
      TRY(host.send(std::visit([this](auto& one) { return obey(one); }, request)));
    }
  }

 private:
  int port(Port which) const { return ports_[static_cast<size_t>(which)].get(); }

  FromGuest obey(AskLimits /*request*/) const { return read_limits_hit(cgroup_.get()); }

  FromGuest obey(Launch& launch) {
    const auto ready = start(launch);
    if (ready) return *ready;
    init_.reset();
    return Lost{ready.error()};
  }

  Result<channel::ContainerReady> start(Launch& launch) {
    if (index_ == 0) TRY(settle_machine(launch));
    TRY(mount_served(port(Port::kServed), launch.served_at));
    TRY(make_folders(port(Port::kMirror), launch.folders));
    for (channel::Mount& mount : launch.plan.mounts) {
      auto* tree = std::get_if<channel::HostTree>(&mount.source);
      if (tree == nullptr) continue;
      struct stat status{};
      TRY(sys(stat(tree->path.c_str(), &status), "find {} in the guest", mount.target));
      tree->device = status.st_dev;
      tree->inode = status.st_ino;
    }
    cgroup_ = TRY(make_inner_cgroup(index_, launch.limits));
    TRY(start_init());
    if (!link_->send(launch.plan)) return Failure(cause_of_loss());
    const auto report = link_->receive<channel::SetUpReport>();
    if (!report) return Failure(cause_of_loss());
    if (const auto* ready = std::get_if<channel::ContainerReady>(&report->message)) return *ready;
    const auto* error = std::get_if<Error>(&report->message);
    return error != nullptr ? Failure(*error) : fail("init asked for what a guest does not give");
  }

  Result<> start_init() {
    FdPair link = TRY(make_socket_pair());
    const Fd channel = TRY(socket_for_port(port(Port::kChannel)));
    const SpawnOptions options{
        .program = "sandboxctl-init",
        .program_fd = program_,
        .arguments = {"sandboxctl-init"},
        .descriptors = {-1, -1, -1, link.second.get(), channel.get()},
        .namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS,
        .cgroup = cgroup_.get()};
    init_.emplace(TRY(Process::spawn(options)));
    link_.emplace(std::move(link.first), kMaxControlFrame);
    const std::string map = strf("{0} {0} 1\n", channel::kSandboxUser);
    TRY(write_control(AT_FDCWD, strf("/proc/{}/uid_map", init_->pid()), map));
    return write_control(AT_FDCWD, strf("/proc/{}/gid_map", init_->pid()), map);
  }

  Error cause_of_loss() {
    const ExitStatus status = init_->wait();
    init_.reset();
    if (const auto said = link_->try_receive<channel::SetUpReport>(); said && *said) {
      if (const auto* error = std::get_if<Error>(&(*said)->message)) return *error;
    }
    if (!read_limits_hit(cgroup_.get()).memory) return {"the sandbox's init " + status.describe()};
    return {"the sandbox ran out of memory, and the kernel killed its init", "raise sandbox.resources.memory_mb",
            ENOMEM};
  }

  uint32_t index_;
  const Ports& ports_;
  int program_;
  Fd cgroup_;
  std::optional<Process> init_;
  std::optional<Link> link_;
};

}  // namespace

Result<> run_inner_sandbox(uint32_t index, const Ports& ports, int program) {
  return InnerSandbox(index, ports, program).run();
}

}  // namespace sandboxctl::guest
