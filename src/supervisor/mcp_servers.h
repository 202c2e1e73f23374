#pragma once

#include <map>

#include "base/poller.h"
#include "broker/protocol.h"
#include "supervisor/furnishing.h"
#include "supervisor/threads.h"

namespace sandboxctl::supervisor {

/// The supervisor's part in a run's MCP servers: their pins, `sandbox-mcp`, and the sandboxes of the local ones. With
/// no server in the policy it does nothing.
class McpServers {
 public:
  using TellBroker = std::function<Result<>(const broker::ToBroker&)>;
  using Furnish = std::function<Furnishing(const policy::Policy&, const tiers::Files&)>;

  /// `policy` outlives it. With `surveys`, the run is that of `mcp pin`.
  McpServers(const policy::Policy& policy, bool surveys) : policy_(policy), surveys_(surveys) {}

  /// Reads the lock file.
  Result<> admit();
  broker::ServersConfig config() const { return {policy_.mcp, policy_.mcp_reach, pins_, surveys_}; }
  std::vector<names::HostPattern> credential_hosts() const;

  /// Gives the agent's sandbox its way to the servers, and keeps what theirs are made from. Call it last before the
  /// launch. `sandbox` outlives this.
  Result<> prepare(tiers::Sandbox& sandbox, tiers::Spec& agents, Environment& environment, const std::string& programs,
                   Furnish furnish);

  Result<> serve(Poller& poller, TellBroker tell_broker);
  Result<> hear(const broker::SandboxWanted& wanted, Fd channel);
  Result<> hear(broker::SandboxDone done);

  /// Kills every server, and waits until none is left.
  void kill() { launched_.clear(); }

  /// The same, with what is being launched or removed, once the event loop has ended.
  void stop();

 private:
  struct Launched {
    uint32_t server;
    std::unique_ptr<tiers::Companion> sandbox;  // Null while it is being launched.
  };

  Result<> check_lock_out_of_reach(const tiers::Spec& agents) const;
  std::pair<tiers::Spec, channel::StartCommand> plan(uint32_t server) const;

  const policy::Policy& policy_;
  const bool surveys_;
  std::vector<policy::LockedServer> pins_;
  tiers::Sandbox* sandbox_ = nullptr;
  std::optional<tiers::Spec> agents_;
  Furnish furnish_;
  TellBroker tell_broker_;
  std::map<uint64_t, Launched> launched_;
  std::unique_ptr<Jobs> jobs_;
};

}  // namespace sandboxctl::supervisor
