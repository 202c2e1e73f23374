#pragma once

/// What the supervisor and the broker say to each other of MCP servers.

#include "channel/messages.h"
#include "mcp/connection.h"
#include "policy/lock_file.h"

namespace sandboxctl::broker {

/// The most sandboxes of one server at once, with those that are being ended.
inline constexpr size_t kMaxSandboxesOfServer = 4 * mcp::kMaxConnections;

struct ServersConfig {
  policy::Mcp policy;
  std::vector<policy::McpReach> reach;
  std::vector<policy::LockedServer> pins;

  /// For `mcp pin`. The sandbox's one command is then `sandbox-mcp`, which is given an encoded vector of Surveyed.
  bool surveys = false;
};

struct Surveyed {
  std::string server;
  std::variant<Error, policy::LockedServer> outcome;
};

/// Asks for a sandbox for the local server at this position in the policy. Comes with init's end of its channel.
struct SandboxWanted {
  uint64_t id = 0;
  uint32_t server = 0;
};

struct SandboxLaunched {
  uint64_t id = 0;
  std::variant<Error, channel::StartCommand> outcome;
};

/// Follows each SandboxLaunched, sooner or later: remove what there is of it.
struct SandboxDone {
  uint64_t id = 0;
};

}  // namespace sandboxctl::broker
