#pragma once

/// The keys of an MCP server's entry that say what the server itself may reach.

#include "policy/keys.h"
#include "policy/sections.h"

namespace sandboxctl::policy {

/// Adds `env`, `filesystem`, `network` and `capability` to the keys of a server.
void add_reach_keys(Key& server);

/// Fills Policy::mcp_reach and Network::mcp_endpoints, once Policy::mcp has been read. Fails for a server that would
/// have more than the agent, and for a local one under `local_mcp_servers: deny`.
Result<> read_mcp_reach(const Node& document, Draft& draft);

/// Fails, at `line`, unless each of a server's routes lies within one of the agent's.
Result<> check_routes_within(const Network& server, const Network& agent, int line);

}  // namespace sandboxctl::policy
