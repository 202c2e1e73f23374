#pragma once

#include <mutex>

#include "hypervisor/machine_plan.h"
#include "tiers/microvm_helper.h"
#include "workspace/scratch.h"

namespace sandboxctl::tiers {

/// A running monitor, confined, and the guest in it. Destroying the object ends it and removes its disks. Once it has
/// booted, any thread may call it.
class Machine {
 public:
  /// `host` and `cgroup` outlive it.
  static Result<std::unique_ptr<Machine>> start(const Host& host, const Cgroup& cgroup,
                                                const hypervisor::Monitor& monitor,
                                                const hypervisor::PreparedGuest& prepared,
                                                const hypervisor::MachinePlan& plan);
  ~Machine();

  /// Waits until the guest's PID 1 has spoken. If it takes too long, the error has errnum ETIMEDOUT.
  Result<> await_boot(std::chrono::seconds patience);

  /// Gives away the host's end of a port, a blocking socket.
  Fd take_port(guest::Port port) { return std::move(ports_.at(static_cast<size_t>(port))); }

  void kill() const { keeper_->process.send_signal(SIGKILL); }
  void await_death();

  /// Ends the machine if it has not ended, and says how it did, with the last of what it printed.
  Error cause_of_end();

 private:
  Machine(hypervisor::Monitor monitor, workspace::Scratch folder)
      : monitor_(std::move(monitor)), folder_(std::move(folder)) {}

  Result<> make_files(const Host& host, const hypervisor::PreparedGuest& prepared, const hypervisor::MachinePlan& plan);
  Result<> start_keeper(const Host& host, const Cgroup& cgroup, guest::KeeperPlan plan);
  Result<> connect_ports(std::chrono::steady_clock::time_point deadline);
  Result<> unlink_disks() const;
  void read_console(int console);

  hypervisor::Monitor monitor_;
  workspace::Scratch folder_;
  Fd jail_;
  std::array<Fd, guest::kPorts> ports_;
  std::mutex reaping_;
  std::string console_;  // Its thread's, until that is joined.
  std::jthread console_reader_;
  std::optional<MachineHelper> keeper_;
};

}  // namespace sandboxctl::tiers
