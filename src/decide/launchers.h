#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sandboxctl::decide {

/// The word by which this command line is known to start an MCP server, if it has one. `arguments` start with the name
/// that the program was given. It is a guard rail: a server under another name is not found.
std::optional<std::string> mcp_launcher(std::string_view program, std::span<const std::string> arguments);

}  // namespace sandboxctl::decide
