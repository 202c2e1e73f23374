#pragma once

#include <condition_variable>

#include "tiers/microvm_files.h"

namespace sandboxctl::tiers {

/// The host's side of the sandbox in a machine. It joins the channel to its port, and listens on the control port,
/// where a guest may only answer what it was asked and say once that init has gone. Anything else ends the machine.
class GuestSandbox {
 public:
  /// The machine has booted, and the references outlive this.
  GuestSandbox(Machine& machine, GuestFiles& files) : machine_(machine), files_(files) {}
  GuestSandbox(const GuestSandbox&) = delete;
  GuestSandbox& operator=(const GuestSandbox&) = delete;
  ~GuestSandbox();

  Result<channel::ContainerReady> launch(GuestPlan plan, Fd channel);
  std::vector<std::string> limits_hit();
  Result<> sync_files();

  Error cause_of_loss();

  /// Ends the machine, and gives the first reason that there was for that. Errnum EPIPE means that it has died.
  Error give_up(const Error& why);

 private:
  Result<> connect(Fd channel);
  void listen(Link control);
  Result<> hear(guest::FromGuest message);
  Result<> ask(const guest::ToGuest& request);
  void close_channel() const;

  Machine& machine_;
  GuestFiles& files_;
  std::optional<JoinedSockets> channel_;
  std::optional<Link> requests_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool awaits_ready_ = true;
  bool awaits_limits_ = false;
  bool init_was_lost_ = false;
  bool is_closing_ = false;
  std::optional<channel::ContainerReady> ready_;
  guest::LimitsHit limits_;
  std::optional<Error> loss_;         // Why the sandbox ended.
  std::optional<Error> machine_end_;  // Why the whole machine did.

  std::jthread listener_;
};

}  // namespace sandboxctl::tiers
