#pragma once

/// One entry of an MCP tool's `arguments`: a JSON Schema, and the constraints that are our own.

#include "policy/keys.h"
#include "policy/sections.h"

namespace sandboxctl::policy {

Key tool_argument_keys();

Result<McpArgument> read_tool_argument(const Node& entry, const Draft& draft);

}  // namespace sandboxctl::policy
