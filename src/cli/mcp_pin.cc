// sandboxctl mcp pin

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/server_messages.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/pin_changes.h"
#include "cli/run.h"
#include "decide/mcp_rules.h"
#include "jsonrpc/json.h"
#include "supervisor/run.h"

namespace sandboxctl::cli {
namespace {

struct McpPinCommand {
  RunCommand run;  ///< The flags that say what the servers' sandboxes are made of.
  bool check = false;
  bool json = false;
};

using Pins = std::vector<policy::LockedServer>;

struct Pinning {
  std::string lock;
  Pins pins;
  std::vector<PinChange> changes;
  std::vector<std::pair<std::string, Error>> failures;
  std::vector<std::string> warnings;
  bool written = false;
};

/// So that pinning needs only the secrets that a server uses.
void drop_agents_credentials(policy::Policy& policy) {
  const auto is_unused = [&](const std::string& name) {
    return std::ranges::none_of(policy.mcp_reach, [&](const policy::McpReach& reach) {
      return std::ranges::count(reach.network.routes, name, &policy::Route::capability) > 0;
    });
  };
  std::erase_if(policy.credentials.capabilities, [&](const auto& capability) { return is_unused(capability.name); });
  for (policy::Route& route : policy.network.routes) {
    if (is_unused(route.capability)) route.capability.clear();
  }
}

/// Why no call of a listed tool could be allowed, if the pin shows that.
std::optional<std::string> why_uncallable(const decide::McpRules& rules, const policy::McpTool& listed) {
  const auto tool = rules.pinned(listed.name);
  if (!tool) return std::nullopt;
  const auto match = rules.match(**tool, (*tool)->definitions.data(), jsonrpc::Object());
  if (match || match.error().reason != decide::Reason::kSchemaUnenforceable) return std::nullopt;
  return strf("{}: calls of '{}' will be refused. {}", match.error().rule, listed.name, match.error().message);
}

/// An ordinary run, on record like any other, whose one command fetches what the broker has found.
Result<std::vector<broker::Surveyed>> survey_servers(supervisor::Request request, const Context& context) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  const Fd nothing = TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  const Fd answer = TRY(sys_fd(memfd_create("pins", MFD_CLOEXEC), "make room for the pins"));
  request.command = {std::string(policy::kMcpRelay), "survey"};
  request.streams = {nothing.get(), answer.get(), STDERR_FILENO};
  request.surveys_servers = true;
  drop_agents_credentials(request.policy);
  if (const auto project = std::exchange(request.project, std::nullopt)) {
    // Nothing is kept, so there is no call for a copy.
    const std::string& workspace = request.policy.sandbox.workspace.path;
    std::vector<policy::Grant>& grants = request.policy.filesystem.allow;
    std::erase_if(grants,
                  [&](const auto& grant) { return grant.source.empty() && path_beneath(grant.path, workspace); });
    std::string source = TRY(absolute_path(*project));
    grants.push_back({.path = workspace, .source = std::move(source), .origin = "--project"});
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const supervisor::Outcome outcome = TRY(supervisor::run(request, state, context.caller, context.clock));
  for (const std::string& line : outcome.notes) note(line);
  for (const decide::DenialCount& denial : outcome.denials.denials) {
    note(strf("denied: {} ({})", denial.what, decide::to_string(denial.reason)));
  }
  if (!outcome.errors.empty()) return Failure(outcome.errors[0]);
  if (outcome.status != 0) return fail(strf("the survey ended with status {}, and nothing was pinned", outcome.status));
  TRY(sys(lseek(answer.get(), 0, SEEK_SET), "read the pins"));
  return wire::decode<std::vector<broker::Surveyed>>(TRY(read_all(answer.get(), policy::kMaxLockBytes)));
}

/// A server that could not be surveyed keeps the pin that it had.
Pinning merge_pins(const policy::Policy& policy, const Pins& before, std::vector<broker::Surveyed> found) {
  Pinning pinning{policy::lock_file_of(policy.file)};
  for (const policy::McpServer& server : policy.mcp.servers) {
    const auto surveyed = std::ranges::find(found, server.name, &broker::Surveyed::server);
    auto* locked = surveyed == found.end() ? nullptr : std::get_if<policy::LockedServer>(&surveyed->outcome);
    if (locked == nullptr) {
      pinning.failures.emplace_back(
          server.name, surveyed == found.end() ? Error{"it was not surveyed"} : std::get<Error>(surveyed->outcome));
      std::ranges::copy_if(before, std::back_inserter(pinning.pins),
                           [&](const auto& one) { return one.pin.server == server.name; });
      continue;
    }
    const decide::McpRules rules(server, &locked->pin, "");
    for (const policy::McpTool& tool : server.tools) {
      if (const auto why = why_uncallable(rules, tool)) pinning.warnings.push_back(printable(*why));
      if (std::ranges::count(locked->pin.tools, tool.name, &policy::PinnedTool::name) > 0) continue;
      pinning.warnings.push_back(
          strf("{}: the server {} has no tool '{}'", tool.conditions.origin, server.name, tool.name));
    }
    locked->pin.server = server.name;
    pinning.pins.push_back(std::move(*locked));
  }
  pinning.changes = changes_between(before, pinning.pins);
  return pinning;
}

std::string pinning_text(const Pinning& pinning, bool check) {
  std::string text;
  for (const auto& [server, tool, change, diff] : pinning.changes) {
    text += printable(strf("{}: {} {}", server, tool.empty() ? "build" : "tool " + tool, change)) + '\n';
    for (const std::string_view line : split(diff, '\n')) {
      if (!line.empty()) text += strf("  {}\n", printable(line));
    }
  }
  size_t tools = 0;
  for (const policy::LockedServer& server : pinning.pins) tools += server.pin.tools.size();
  std::string state = pinning.written ? "written" : "unchanged";
  if (check && !pinning.changes.empty()) state = "out of date; review the changes, and run this without --check";
  return text + strf("{}: {} (servers: {}, tools: {})\n", printable(pinning.lock), state, pinning.pins.size(), tools);
}

std::string pinning_json(const Pinning& pinning) {
  jsonrpc::Array servers;
  jsonrpc::Array changes;
  jsonrpc::Array errors;
  for (const auto& [pin, files] : pinning.pins) {
    jsonrpc::Array tools;
    for (const policy::PinnedTool& tool : pin.tools) tools.emplace_back(printable(tool.name));
    servers.push_back(jsonrpc::Object{{"server", pin.server},
                                      {"name", printable(pin.name)},
                                      {"version", printable(pin.version)},
                                      {"tools", std::move(tools)}});
  }
  for (const auto& [server, tool, change, diff] : pinning.changes) {
    std::string lines;
    for (const std::string_view line : split(diff, '\n')) lines += line.empty() ? "" : printable(line) + '\n';
    changes.push_back(jsonrpc::Object{{"server", printable(server)},
                                      {"tool", tool.empty() ? jsonrpc::Value() : boost::json::string(printable(tool))},
                                      {"change", change},
                                      {"diff", lines}});
  }
  for (const auto& [server, error] : pinning.failures) {
    errors.push_back(jsonrpc::Object{{"server", server}, {"message", printable(error.message)}});
  }
  return jsonrpc::write(jsonrpc::Object{{"lock", printable(pinning.lock)},
                                        {"written", pinning.written},
                                        {"servers", std::move(servers)},
                                        {"changes", std::move(changes)},
                                        {"errors", std::move(errors)}}) +
         '\n';
}

Result<int> execute(const McpPinCommand& command, const Context& context) {
  supervisor::Request request = TRY(request_for(command.run, context.caller));
  const policy::Policy policy = request.policy;
  if (policy.file.empty()) return fail("pins are kept beside the policy", "give --policy a regular file");
  if (policy.mcp.servers.empty()) return fail(policy.file + " declares no MCP server", "add one under mcp.servers");
  const Pins before = TRY(policy::read_lock(policy));
  Pinning pinning = merge_pins(policy, before, TRY(survey_servers(std::move(request), context)));

  if (!command.check && !pinning.changes.empty()) {
    const std::string text = TRY(policy::lock_text(pinning.pins));
    const Fd folder = TRY(open_at(AT_FDCWD, parent_path(pinning.lock), O_RDONLY | O_DIRECTORY));
    const auto published = publish_file(folder.get(), last_component(pinning.lock), text, 0644, IfExists::kReplace);
    if (!published) return fail_within(pinning.lock, published.error(), "make the policy's folder writable");
    pinning.written = true;
  }
  TRY(print(command.json ? pinning_json(pinning) : pinning_text(pinning, command.check)));
  for (const std::string& warning : pinning.warnings) note(warning);
  for (const auto& [server, error] : pinning.failures)
    report(fail_within(server + " could not be pinned", error).error());
  return pinning.failures.empty() && (!command.check || pinning.changes.empty()) ? 0 : 1;
}

}  // namespace

void declare_mcp_pin(Syntax& syntax) {
  auto& command = syntax.runs<McpPinCommand>(execute);
  RunCommand& run = command.run;
  syntax.option("--policy", "FILE", run.policy, "The policy. Its lock file is written beside it").required();
  syntax.flag("--check", command.check, "Write nothing, and exit with 1 if a server differs from its pin");
  syntax.json(command.json);
  syntax.option("--tier", "TIER", run.tier, "As for `run`");
  syntax.option("--image", "NAME", run.image, "As for `run`");
  syntax.option("--project", "DIR", run.project, "Show this folder, read-only, as the workspace");
  syntax.option("--input", "PATH[:INSIDE]", run.inputs, "As for `run`");
  syntax.option("--credential", "HOST=env:NAME|file:PATH", run.credentials, "As for `run`");
  syntax.option("--allow-unenforced", "LIST", run.allow_unenforced, "As for `run`");
  syntax.flag("--allow-emulation", run.allow_emulation, "As for `run`");
  syntax.flag("--relay", run.relay, "As for `run`");
}

}  // namespace sandboxctl::cli
