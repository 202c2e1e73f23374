#pragma once

#include "policy/policy.h"

namespace sandboxctl::policy {

/// Where a remote MCP server is.
struct McpUrl {
  Scheme scheme;
  names::HostName host;
  uint16_t port;
  names::RequestPath path;
  std::string target;  ///< The path, and any query.
};

Result<McpUrl> parse_mcp_url(std::string_view text);

}  // namespace sandboxctl::policy
