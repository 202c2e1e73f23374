#pragma once

#include <condition_variable>

#include "tiers/microvm_files.h"

namespace sandboxctl::tiers {

/// The host's side of one sandbox in a machine. It joins the channel to its port, and listens on the control port,
/// where a guest may only answer what it was asked and say once that init has gone. Anything else ends the machine.
class GuestSandbox {
 public:
  /// The machine has booted, and the references outlive this.
  GuestSandbox(Machine& machine, uint32_t index, GuestFiles& files) : machine_(machine), index_(index), files_(files) {}
  GuestSandbox(const GuestSandbox&) = delete;
  GuestSandbox& operator=(const GuestSandbox&) = delete;
  ~GuestSandbox();

  Result<channel::ContainerReady> launch(GuestPlan plan, Fd channel);
  std::vector<std::string> limits_hit();
  Result<> sync_files();

  /// Init ends when its channel does.
  void close_channel() const;

  Error cause_of_loss();

 private:
  Result<> connect(Fd channel);
  void listen(Link control);
  Result<> hear(guest::FromGuest message);
  Result<> ask(const guest::ToGuest& request);
  Error give_up(const Error& why);

  Machine& machine_;
  uint32_t index_;
  GuestFiles& files_;
  Fd channel_;
  Fd channel_port_;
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

  std::vector<std::jthread> threads_;
};

}  // namespace sandboxctl::tiers
