#pragma once

/// Where a sandbox finds the MCP broker. This header needs no library but `names`.

#include <string>
#include <string_view>

#include "names/synthetic.h"

namespace sandboxctl::mcp {

/// The last synthetic address, which the gateway gives to no name.
inline names::Endpoint endpoint_in(const names::SyntheticRange& range) {
  return {range.at(names::SyntheticRange::kLastName), 80};
}

/// The value of SANDBOX_MCP_URL.
inline std::string url_in(const names::SyntheticRange& range) {
  return "http://" + endpoint_in(range).address.str() + "/mcp";
}

/// A connection that starts with this, a server's name and "\n" is not HTTP. The broker answers with one line, which is
/// kLinesAccepted or else says what is wrong. From then on it is MCP's stdio transport. Once the client has shut its
/// output, the broker answers what is outstanding and closes.
inline constexpr std::string_view kLinesGreeting = "MCP-STDIO ";
inline constexpr std::string_view kLinesAccepted = "OK";

}  // namespace sandboxctl::mcp
