#include "decide/commands.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/installers.h"
#include "decide/launchers.h"

namespace sandboxctl::decide {
namespace {

Decision<CommandMatch> find_listed(const policy::Execution& execution, const Exec& exec) {
  if (!execution.commands) return CommandMatch{"any program"};
  CommandMatch match;
  for (const uint32_t position : exec.listed_as) {
    if (position >= execution.commands->size()) continue;
    const policy::Command& command = (*execution.commands)[position];
    if (match.rule.empty() || (command.approval && !match.needs_approval)) match = {command.origin, command.approval};
  }
  if (!match.rule.empty()) return match;
  if (exec.runs_script_for_env) return CommandMatch{execution.commands_origin};
  const std::string_view program = exec.program.substr(0, kMaxQuotedBytes);
  return std::unexpected(Denial{
      Reason::kCommandNotAllowed, execution.commands_origin, strf("The policy does not list the program {}.", program),
      strf("Ask the operator to add {} to execution.commands. A script needs its interpreter there.", program)});
}

}  // namespace

Decision<CommandMatch> judge_command(const policy::Execution& execution, const Exec& exec) {
  if (exec.is_operators) return CommandMatch{"command line"};
  const auto& guard = execution.install_denied_at ? execution.install_denied_at : execution.launchers_denied_at;
  if (!exec.verified && (execution.commands || guard)) {
    return std::unexpected(Denial{Reason::kUntraceableCommand, execution.commands ? execution.commands_origin : *guard,
                                  "A process that is being traced cannot start a program under this policy."});
  }
  if (execution.has_mcp_relay && exec.program == policy::kMcpRelay) return CommandMatch{"mcp.servers"};
  const CommandMatch match = TRY(find_listed(execution, exec));
  if (const auto launcher = execution.launchers_denied_at ? mcp_launcher(exec.program, exec.arguments) : std::nullopt) {
    return std::unexpected(Denial{Reason::kLocalMcpServer, *execution.launchers_denied_at,
                                  strf("The policy does not allow starting the MCP server `{}`.", *launcher),
                                  "Ask the operator to declare it under mcp.servers, and use `sandbox-mcp NAME`."});
  }
  if (!execution.install_denied_at) return match;
  if (const auto install = install_command(exec.program, exec.arguments, exec.arguments_cut)) {
    return std::unexpected(Denial{Reason::kPackageInstall, *execution.install_denied_at,
                                  strf("The policy does not allow `{}`.", *install),
                                  "Use what is installed, or ask the operator to install the package."});
  }
  return match;
}

}  // namespace sandboxctl::decide
