#pragma once

#include "base/link.h"
#include "base/process.h"
#include "manager/peers.h"
#include "relay/protocol.h"

namespace sandboxctl::replicas {

/// The manager's end of sandboxctl-relay. No call waits for it, and the manager reads none of the streams.
class RelayProcess {
 public:
  explicit RelayProcess(const manager::Joining& joining) : joining_(joining) {}
  RelayProcess(const RelayProcess&) = delete;
  RelayProcess& operator=(const RelayProcess&) = delete;
  ~RelayProcess() { stop(); }

  Result<> start();
  /// Replaces one that has died.
  void tend();

  Result<Fd> reach(const names::Endpoint& replica);
  void drop(const names::Endpoint& replica);
  std::vector<Fd> take_arrivals() { return std::exchange(arrivals_, {}); }

 private:
  void tell(const relay::ToRelay& message, Fd stream = {});
  void hear();
  void stop();

  manager::Joining joining_;
  std::optional<Process> process_;
  std::optional<Link> link_;
  std::vector<Fd> arrivals_;
  Uptime next_start_{};
};

}  // namespace sandboxctl::replicas
