#pragma once

#include <span>

namespace sandboxctl::init {

/// `sandbox-mcp NAME`: joins standard input and output to the broker's end of that MCP server, and gives the exit
/// status. It runs as part of the workload, from a copy of this program, and needs no variable.
int relay_mcp(std::span<char* const> arguments);

}  // namespace sandboxctl::init
