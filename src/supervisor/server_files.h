#pragma once

#include "tiers/tier.h"

namespace sandboxctl::supervisor {

/// What a local MCP server sees: the agent's files, with its labels and denials, less what `reach` takes away. Every
/// grant stays mounted, if only under a mask, so that the server can move none of the agent's mount points.
tiers::Files files_of_server(tiers::Files agents, const std::string& workspace, const policy::McpReach& reach);

/// Whether the server sees the workspace at all.
bool sees_workspace(const std::string& workspace, const policy::McpReach& reach);

}  // namespace sandboxctl::supervisor
