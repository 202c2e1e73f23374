#include "decide/mcp_endpoints.h"

#include <cctype>

#include "base/text.h"

namespace sandboxctl::decide {
namespace {

/// Decoded for as long as that changes anything, in lower case, and with no empty segment.
std::string loosest_reading(std::string_view path) {
  std::string read;
  for (const char c : path) {
    read += c;
    while (read.size() >= 3 && read[read.size() - 3] == '%') {
      const auto byte = from_hex(to_lower(std::string_view(read).substr(read.size() - 2)));
      if (!byte) break;
      read.replace(read.size() - 3, 3, *byte);
    }
    if (read.back() == '\\') read.back() = '/';
    if (read.ends_with("//")) read.pop_back();
  }
  if (read.ends_with('/')) read.pop_back();
  return to_lower(read);
}

bool continues_a_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_'; }

}  // namespace

Decision<> not_an_mcp_endpoint(std::span<const policy::McpEndpoint> endpoints, const names::HostName& host,
                               const names::RequestPath& path) {
  for (const policy::McpEndpoint& endpoint : endpoints) {
    if (endpoint.host != host) continue;
    const std::string asked = loosest_reading(path.str());
    const std::string declared = loosest_reading(endpoint.path.str());
    if (!asked.starts_with(declared) || (asked != declared && continues_a_name(asked[declared.size()]))) continue;
    return std::unexpected(Denial{
        Reason::kDeclaredMcpEndpoint, endpoint.origin,
        strf("This is the endpoint of the MCP server {}, which is reached only through the broker.", endpoint.server),
        strf("Use $SANDBOX_MCP_URL/{0}, or the command `sandbox-mcp {0}`.", endpoint.server)});
  }
  return {};
}

}  // namespace sandboxctl::decide
