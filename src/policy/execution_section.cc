// The section `execution`.

#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Result<Command> read_listed_command(const Node& entry, const Draft& draft) {
  const std::string& name = entry["name"].text;
  if (!name.contains('/') && name.find_first_of(" ,*") != std::string::npos) {
    return fail_at(entry.line, strf("'{}' is not the name of one program", excerpt(name)),
                   "list each program by itself, with no argument or wildcard; `rules` can judge arguments");
  }
  return Command{TRY(at_line(entry.line, expand_home(name, draft.caller))), entry.find("approval") != nullptr,
                 draft.origin(entry.line)};
}

}  // namespace

Result<> read_execution(const Node& execution, Draft& draft) {
  Execution& out = draft.policy.execution;
  if (const Node* commands = execution.find("commands")) {
    if (commands->children.size() > kMaxCommands) {
      return fail_at(commands->line, strf("execution.commands has more than {} entries", kMaxCommands),
                     "remove the key to allow any program");
    }
    out.commands_origin = draft.origin(commands->line);
    auto& listed = out.commands.emplace();
    for (const Node& entry : commands->children) listed.push_back(TRY(read_listed_command(entry, draft)));
  }
  if (const Node& install = execution["package_install"]; install.text == "deny") {
    out.install_denied_at = draft.origin(install.line);
  }
  if (const Node* servers = execution.find("local_mcp_servers")) out.launchers_denied_at = draft.origin(servers->line);
  return {};
}

}  // namespace sandboxctl::policy
