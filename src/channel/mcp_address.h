#pragma once

#include <string_view>

namespace sandboxctl::channel {

/// Holds the synthetic range, for `sandbox-mcp`. MCP clients start their servers with few of their own variables.
inline constexpr std::string_view kMcpRangeFile = "/etc/sandboxctl/mcp-range";

}  // namespace sandboxctl::channel
