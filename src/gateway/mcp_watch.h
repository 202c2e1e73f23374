#pragma once

#include <optional>

#include "gateway/json_scanner.h"
#include "gateway/request.h"

namespace sandboxctl::gateway {

/// Whether a request has one of the headers that only MCP's transports use.
bool has_mcp_headers(const http::Headers& headers);

/// The refusal of MCP traffic on a route. It is not yet on record.
decide::Denial undeclared_mcp_denial(const names::HostName& host);

/// Looks through a request's body, as it goes by, for a JSON-RPC message with one of MCP's methods, alone or in a
/// batch.
class McpWatch {
 public:
  /// A JSON body up to this size is read whole before its upstream is dialled.
  static constexpr size_t kMaxBytesAhead = 65536;

  McpWatch() = default;
  McpWatch(const McpWatch&) = delete;
  McpWatch& operator=(const McpWatch&) = delete;

  static bool reads_ahead(const Request& request);

  /// Whether the body is MCP, given its next piece. That is known by the piece that would complete the message.
  bool finds_in(std::string_view piece);

  /// For a body that is sent again from its start.
  void restart() {
    scanner_.reset();
    not_json_ = false;
  }

 private:
  void note(JsonScanner::Path path, const JsonScanner::Value& value);

  std::optional<JsonScanner> scanner_;
  bool not_json_ = false;
  bool is_json_rpc_ = false;
  bool initializes_ = false;
  bool found_ = false;
};

}  // namespace sandboxctl::gateway
