// A rehearsal's MCP calls. No server is started, so a tool is taken to be as it was pinned.

#include <algorithm>

#include "authoring/rehearsal.h"
#include "decide/mcp_rules.h"

namespace sandboxctl::authoring {

decide::Decision<> Rehearsal::act(const CallTool& call) {
  using decide::McpRules;
  const std::string arguments = jsonrpc::write(call.arguments);
  decide::McpCall question{call.server, decide::kToolCallMethod, call.tool, arguments};
  const auto& servers = policy_.mcp.servers;
  const auto server = std::ranges::find(servers, call.server, &policy::McpServer::name);
  if (server == servers.end()) {
    return std::unexpected(
        decider_.mcp_call(question, std::unexpected(McpRules::undeclared_server(call.server))).error());
  }

  const auto pin = std::ranges::find(pins_, call.server, &policy::McpPin::server);
  const McpRules rules(*server, pin != pins_.end() ? &*pin : nullptr, policy_.sandbox.identity.tenant);
  const McpRules::Tool* tool = rules.listed(call.tool);
  const auto judge = [&]() -> decide::Decision<decide::Match> {
    if (tool != nullptr && pin == pins_.end()) {
      verdict_.message =
          "The server is not pinned, so the tool's own schema was not checked. A run needs `sandboxctl mcp pin` first.";
      return rules.match(*tool, nullptr, call.arguments);
    }
    TRY(rules.pinned(call.tool));
    return rules.match(*tool, &tool->definitions.front(), call.arguments);
  };
  if (tool != nullptr) question.microdollars = tool->policy->microdollars;
  const decide::Permit permit = TRY(decider_.mcp_call(question, judge()));
  if (!status_) {
    decider_.record_mcp_effect(permit, {.error = decide::Reason::kUpstreamClosed});
    return {};
  }
  decider_.confer(server->conditions);
  decider_.confer(tool->policy->conditions);
  decider_.record_mcp_effect(permit, {.outcome = *status_ >= 400 ? "tool_error" : "result"});
  return {};
}

}  // namespace sandboxctl::authoring
