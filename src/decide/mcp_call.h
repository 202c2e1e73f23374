#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "decide/denial.h"

namespace sandboxctl::decide {

class Consent;

inline constexpr std::string_view kToolCallMethod = "tools/call";

/// Something for an MCP server that is not the protocol's own housekeeping. The texts may be any bytes.
struct McpCall {
  std::string_view server;
  std::string_view method;
  std::string_view tool;       ///< For kToolCallMethod.
  std::string_view arguments;  ///< A JSON object, as the server will get it. For another method, its parameters.
  std::string_view rest;       ///< The JSON of whatever else a tool call takes to the server, for an approver to see.
  std::span<const std::string> argument_names;  ///< For the log, so only those that the tool's schema declares.
  uint64_t microdollars = 0;
  const Consent* consent = nullptr;
};

/// What came of an allowed McpCall.
struct McpEffect {
  std::string_view outcome;  ///< "result", "tool_error", "input_required", "task" or "protocol_error".
  std::string_view reply;    ///< As the client gets it. Its length and a keyed hash are logged.
  uint64_t bytes_sent = 0;
  uint64_t microdollars = 0;
  std::optional<Reason> error;
  std::string_view detail;  ///< Our own words on the error.
};

}  // namespace sandboxctl::decide
