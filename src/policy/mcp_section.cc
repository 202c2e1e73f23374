// The section `mcp`.

#include <algorithm>

#include "base/text.h"
#include "policy/key_builders.h"
#include "policy/mcp_arguments.h"
#include "policy/mcp_reach.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

constexpr size_t kMaxMcpServers = 64;

Result<McpTool> read_tool(const Node& entry, const Conditions& server, const Draft& draft) {
  McpTool tool{.name = entry.key, .conditions = read_conditions(entry, draft)};
  std::ranges::copy(server.accepts, std::back_inserter(tool.conditions.accepts));
  if (!server.label.empty()) tool.conditions.accepts.push_back(server.label);
  tool.microdollars = TRY(microdollars_in(entry["cost_usd"])).value_or(0);
  for (const Node& argument : entry["arguments"].children) {
    tool.arguments.push_back(TRY(read_tool_argument(argument, draft)));
  }
  return tool;
}

Result<McpServer> read_server(const Node& entry, Draft& draft) {
  if (entry["command"].children.empty() == (entry.find("url") == nullptr)) {
    return fail_at(entry.line, strf("the MCP server '{}' needs exactly one of `command` and `url`", entry.key),
                   "give `command` for a local server, or `url` for a remote one");
  }
  McpServer server{.name = entry.key, .url = entry["url"].text, .conditions = read_conditions(entry, draft)};
  server.command = texts_in(entry["command"]);
  const auto allows = [&](const char* word) {
    return std::ranges::count(entry["allow"].children, word, &Node::text) > 0;
  };
  server.features = {allows("resources"),   allows("prompts"), allows("sampling"),
                     allows("elicitation"), allows("roots"),   allows("tasks")};
  server.timeout_seconds = number_in(entry["timeout_seconds"]).value_or(server.timeout_seconds);
  server.recheck_every_call = entry["recheck"].text == "every_call";
  for (const Node& tool : entry["tools"].children)
    server.tools.push_back(TRY(read_tool(tool, server.conditions, draft)));
  if (server.tools.empty() && !server.features.resources && !server.features.prompts) {
    draft.warn("server_without_tools", entry.line,
               strf("the MCP server '{}' lists no tool, so none can be called", entry.key),
               "list each one under `tools`, as `NAME: {}`");
  }
  return server;
}

}  // namespace

Key mcp_keys() {
  const Key accepts = list_of(text_key("accepts", check_name, "Labels under which this stays open."));
  const Key label = text_key("label", check_name, "A label that results confer.");
  Key tool = section("", "", accepts, label, word_key("approval", {"required"}, "A person must approve each call."),
                     dollars_key("cost_usd", "The cost of a call."),
                     named("arguments", check_line, "A JSON Schema for each argument.", tool_argument_keys()));
  Key server = section(
      "", "", list_of(text_key("command", nullptr, "Starts a local server.")),
      text_key("url", check_url, "A remote server."),
      named("tools", check_line, "The tools that may be called.", std::move(tool)),
      list_of(word_key("allow", {"resources", "prompts", "sampling", "elicitation", "roots", "tasks"},
                       "The parts of the protocol, beyond tools, that are on.")),
      accepts, label, whole_key("timeout_seconds", 1, 86'400, "How long a request may take: 300 unless given."),
      word_key("recheck", {"paced", "every_call"}, "Whether a burst of calls may share one check of the definitions."));
  add_reach_keys(server);
  return section("mcp", "MCP servers and tools.", named("servers", check_name, "Servers, by name.", std::move(server)));
}

Result<> read_mcp(const Node& mcp, Draft& draft) {
  const Node& servers = mcp["servers"];
  if (servers.children.size() > kMaxMcpServers) {
    return fail_at(servers.line, strf("mcp.servers has more than {} entries", kMaxMcpServers),
                   "declare only those in use");
  }
  for (const Node& server : servers.children) draft.policy.mcp.servers.push_back(TRY(read_server(server, draft)));
  return {};
}

}  // namespace sandboxctl::policy
