#include "gateway/mcp_watch.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "gateway/refusals.h"

namespace sandboxctl::gateway {
namespace {

// `ping` and `tasks/` are left out: other protocols have them too, and neither starts anything.
constexpr std::array<std::string_view, 12> kMcpMethods = {
    "server/discover", "notifications/initialized", "tools/list",     "tools/call",
    "resources/list",  "resources/templates/list",  "resources/read", "resources/subscribe",
    "prompts/list",    "completion/complete",       "prompts/get",    "subscriptions/listen"};

bool is_mcp_header(const http::Header& header) {
  if (header.name.size() < 4 || !equals_ignoring_case(std::string_view(header.name).substr(0, 3), "mcp")) return false;
  std::string name = to_lower(header.name);
  std::ranges::replace(name, '_', '-');
  return name == "mcp-session-id" || name == "mcp-protocol-version" || name == "mcp-method" || name == "mcp-name" ||
         name.starts_with("mcp-param-");
}

}  // namespace

bool has_mcp_headers(const http::Headers& headers) {
  return std::ranges::any_of(headers, is_mcp_header) || http::has_member(headers, "sec-websocket-protocol", "mcp");
}

decide::Denial undeclared_mcp_denial(const names::HostName& host) {
  return built_in(decide::Reason::kUndeclaredMcpEndpoint,
                  strf("This is an MCP request, and the policy declares no MCP server at this URL of {}.", host.str()),
                  "Ask the operator to declare the server under mcp.servers, and use $SANDBOX_MCP_URL/NAME.");
}

bool McpWatch::reads_ahead(const Request& request) {
  const auto says_json = [](const http::Header& header) {
    return equals_ignoring_case(header.name, "content-type") && to_lower(header.value).contains("json");
  };
  return request.body.follows && request.body.length.value_or(kMaxBytesAhead + 1) <= kMaxBytesAhead &&
         !request.expects_continue && std::ranges::any_of(request.headers, says_json);
}

bool McpWatch::finds_in(std::string_view piece) {
  if (not_json_) return false;
  if (!scanner_) {
    // Many parsers skip a byte order mark.
    piece.remove_prefix(std::min(piece.size(), piece.find_first_not_of(" \t\r\n\xef\xbb\xbf")));
    if (piece.empty()) return false;
    not_json_ = piece[0] != '{' && piece[0] != '[';
    if (not_json_) return false;
    scanner_.emplace(std::bind_front(&McpWatch::note, this));
  }
  scanner_->feed(piece);
  return found_;
}

void McpWatch::note(JsonScanner::Path path, const JsonScanner::Value& value) {
  if (path.size() == 2 && path[0] == JsonScanner::kItem) path = path.subspan(1);
  if (path.size() != 1 || value.kind != JsonScanner::Value::Kind::kText) return;
  // Go's decoder takes a key in any case.
  if (equals_ignoring_case(path[0], "jsonrpc")) is_json_rpc_ = true;
  if (equals_ignoring_case(path[0], "method")) {
    if (value.text == "initialize") initializes_ = true;
    if (std::ranges::count(kMcpMethods, value.text) > 0) found_ = true;
  }
  if (is_json_rpc_ && initializes_) found_ = true;
}

}  // namespace sandboxctl::gateway
