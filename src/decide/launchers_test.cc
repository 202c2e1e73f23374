#include "decide/launchers.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "decide/mcp_endpoints.h"

namespace sandboxctl::decide {
namespace {

bool launches_a_server(std::string_view line) {
  const auto parts = split(line, ' ');
  const std::vector<std::string> words(parts.begin(), parts.end());
  return mcp_launcher(words[0], words).has_value();
}

TEST(Launchers, WellKnownOnesAreFound) {
  for (const char* line : {
           "/usr/bin/node /usr/share/nodejs/npm/bin/npx-cli.js -y @modelcontextprotocol/server-filesystem /workspace",
           "/usr/bin/node /usr/bin/npx @playwright/mcp@latest",
           "/usr/bin/node /usr/bin/npm exec --yes -- mcp-remote https://a.test/mcp",
           "/usr/bin/node /w/node_modules/@modelcontextprotocol/server-everything/dist/index.js",
           "/usr/bin/node /w/node_modules/.bin/mcp-server-everything",
           "/usr/bin/node /w/node_modules/@upstash/context7-mcp/dist/index.js",
           "/usr/bin/uvx mcp-server-git --repository .",
           "/usr/bin/uv tool run --from mcp-server-time==1.0 mcp-server-time",
           "/usr/bin/uv run mcp run server.py",
           "/usr/bin/python3.11 -m mcp_server_fetch",
           "/usr/bin/python3.11 /w/venv/bin/fastmcp run server.py",
           "/usr/bin/python3.11 /usr/bin/pipx run mcp-server-sqlite",
           "/usr/local/bin/github-mcp-server stdio",
           "/usr/bin/docker run -i --rm -e TOKEN mcp/github",
           "/usr/bin/claude mcp serve",
       }) {
    EXPECT_TRUE(launches_a_server(line)) << line;
  }
}

TEST(Launchers, WorkOnOrAboutServersIsNot) {
  for (const char* line : {
           "/usr/bin/git clone https://a.test/mcp-server-git",
           "/usr/bin/cat mcp-server.log",
           "/usr/bin/python3.11 -m pytest mcp_server_tests",
           "/usr/bin/python3.11 /w/my-mcp/build.py",
           "/usr/bin/python3.11 report.py mcp-server-git",
           "/usr/bin/node /usr/bin/npm view mcp-remote",
           "/usr/bin/node /usr/bin/npx prettier mcp-server.js",
           "/usr/bin/dash -c mcp-server-git",
           "/usr/bin/claude mcp list",
           "/etc/sandboxctl/bin/sandbox-mcp notes",
       }) {
    EXPECT_FALSE(launches_a_server(line)) << line;
  }
}

TEST(McpEndpoints, AreClosedByEverySpelling) {
  const auto is_open = [](const char* declared, const char* host, const char* path) {
    const std::vector<policy::McpEndpoint> endpoints{
        {"s", *names::HostName::parse("a.test"), *names::RequestPath::parse(declared), "p.yaml:1"}};
    const auto asked = names::RequestPath::parse(path);
    return asked && not_an_mcp_endpoint(endpoints, *names::HostName::parse(host), *asked);
  };
  for (const char* path : {"/v1/mcp", "/v1/mcp/", "/V1/MCP", "/v1/%6dcp", "/v1%2Fmcp", "/v1/%256dcp", "/v1/mcp/x",
                           "/v1/mcp.json", "/v1/mcp%20", "/v1//mcp"}) {
    EXPECT_FALSE(is_open("/v1/mcp", "A.test.", path)) << path;
  }
  for (const char* path : {"/", "/v1", "/v1/mcp-docs", "/v1/mcp2", "/mcp"}) {
    EXPECT_TRUE(is_open("/v1/mcp", "a.test", path)) << path;
  }
  EXPECT_TRUE(is_open("/v1/mcp", "b.test", "/v1/mcp"));
  EXPECT_FALSE(is_open("/", "a.test", "/anything"));
}

}  // namespace
}  // namespace sandboxctl::decide
