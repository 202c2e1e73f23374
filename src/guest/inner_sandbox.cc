#include "guest/inner_sandbox.h"

#include <linux/random.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <array>
#include <thread>

#include "base/file.h"
#include "guest/boot.h"
#include "guest/inner_cgroup.h"
#include "guest/inner_companions.h"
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
  // As on a large host, a program may reserve more than it will be allowed to use.
  TRY(write_control(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1"));
  return write_control(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", "1048576");
}

class InnerSandbox {
 public:
  InnerSandbox(const Ports& ports, int program) : ports_(ports), program_(program) {}

  Result<> run() {
    Link host(TRY(socket_for(Port::kControl)), channel::kMaxSetUpFrame);
    TRY(host.send(FromGuest(Booted{})));
    for (;;) {
      std::array<pollfd, 2> waiting{{{host.fd(), POLLIN}, {container_ ? container_->ended() : -1, POLLIN}}};
      TRY(sys(uninterrupted([&] { return poll(waiting.data(), waiting.size(), -1); }), "wait for the host"));
      if (container_ && waiting[1].revents != 0) {
        TRY(host.send(FromGuest(Lost{container_->cause_of_loss()})));
        container_.reset();
      }
      if (waiting[0].revents == 0) continue;
      ToGuest request = TRY(host.receive<ToGuest>()).message;
      TRY(host.send(std::visit([this](auto& one) { return obey(one); }, request)));
    }
  }

 private:
  int port(Port which) const { return ports_[static_cast<size_t>(which)].get(); }
  Result<Fd> socket_for(Port which) const { return socket_for_port(port(which)); }

  FromGuest obey(AskLimits /*request*/) const { return read_limits_hit(cgroup_.get()); }

  FromGuest obey(Launch& launch) {
    const auto ready = start(launch);
    if (ready) return *ready;
    return Lost{ready.error()};
  }

  Result<channel::ContainerReady> start(Launch& launch) {
    TRY(settle_machine(launch));
    TRY(mount_served(port(Port::kServed), kServedAt));
    TRY(make_folders(port(Port::kMirror), launch.folders));
    cgroup_ = TRY(make_inner_cgroup(launch.limits));
    const InnerContainer::Means means{program_, cgroup_.get()};
    if (launch.expects_companions) {
      Fd socket = TRY(socket_for(Port::kCompanions));
      std::thread([means, socket = std::move(socket)]() mutable {
        stop_machine(run_companions(std::move(socket), means).error());
      }).detach();
    }
    Fd channel = TRY(socket_for(Port::kChannel));
    return container_.emplace(TRY(InnerContainer::start(means, std::move(launch.plan), std::move(channel)))).ready();
  }

  const Ports& ports_;
  int program_;
  Fd cgroup_;
  std::optional<InnerContainer> container_;
};

}  // namespace

Result<> run_inner_sandbox(const Ports& ports, int program) { return InnerSandbox(ports, program).run(); }

}  // namespace sandboxctl::guest
