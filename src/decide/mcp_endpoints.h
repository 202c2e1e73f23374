#pragma once

#include <span>

#include "decide/denial.h"

namespace sandboxctl::decide {

/// Refuses a request that a declared MCP server could take for its own: one to its host, by any scheme and port, whose
/// path is the endpoint's or lies below it. Case, percent-encoding, doubled slashes and a suffix such as `.json` make
/// no difference, since they make none to some servers.
Decision<> not_an_mcp_endpoint(std::span<const policy::McpEndpoint> endpoints, const names::HostName& host,
                               const names::RequestPath& path);

}  // namespace sandboxctl::decide
