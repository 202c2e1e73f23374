// sandboxctl pause, and sandboxctl kill

#include <boost/json/serialize.hpp>

#include "base/link.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "policy/json_values.h"
#include "supervisor/control_client.h"
#include "supervisor/paused.h"
#include "supervisor/roster.h"

namespace sandboxctl::cli {
namespace {

/// `pause` or `kill`.
struct EndCommand {
  bool pause = false;
  std::string id;
  std::optional<std::string> grace;
  bool json = false;
};

Result<std::chrono::seconds> grace_of(const EndCommand& command) {
  if (!command.grace) return std::chrono::seconds(0);
  std::string_view text = *command.grace;
  if (text.ends_with('s')) text.remove_suffix(1);
  const auto seconds = parse_integer<uint32_t>(text);
  if (!seconds || std::chrono::seconds(*seconds) > supervisor::kLongestGrace) {
    return fail(strf("--grace takes a number of seconds, up to {}", supervisor::kLongestGrace.count()));
  }
  return std::chrono::seconds(*seconds);
}

/// It waits for as long as the save takes.
Result<supervisor::Ended> end_running(const StateDirectory& state, const std::string& run, supervisor::End request) {
  Link link(TRY(supervisor::open_lasting(state, run, request)), supervisor::kMaxControlFrame);
  auto reply = link.receive<supervisor::ControlReply>();
  if (!reply) {
    return fail(strf("run {} ended without an answer", run), strf("see how, with: sandboxctl audit show {}", run));
  }
  if (auto* ended = std::get_if<supervisor::Ended>(&reply->message)) return std::move(*ended);
  if (auto* error = std::get_if<Error>(&reply->message)) return Failure(std::move(*error));
  return fail("the run gave an answer that makes no sense here");
}

Result<supervisor::Ended> end_paused(const StateDirectory& state, const supervisor::Enrolled& found, bool pause) {
  const supervisor::Description& sandbox = found.sandbox;
  if (pause && found.trouble) return Failure(*found.trouble);
  supervisor::Ended ended{.workspace = sandbox.workspace};
  if (pause) return ended;
  const Fd claim = TRY(supervisor::claim_paused(state, sandbox.id));
  TRY(supervisor::forget_paused(state, sandbox.id));
  if (!sandbox.workspace.empty()) ended.notes.push_back(strf("its workspace {} is kept", sandbox.workspace));
  return ended;
}

Result<int> execute(const EndCommand& command, const Context& context) {
  const auto grace = grace_of(command);
  if (!grace) {
    report(grace.error());
    return kUsageStatus;
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const supervisor::Enrolled found = TRY(supervisor::find_sandbox(state, command.id));
  const std::string& run = found.sandbox.id;
  const bool is_running = found.state == supervisor::Enrolled::State::kRunning;
  if (is_running && found.trouble) return Failure(*found.trouble);
  const supervisor::Ended ended =
      TRY(is_running ? end_running(state, run, {command.pause, *grace}) : end_paused(state, found, command.pause));

  for (const std::string& line : ended.notes) note(line);
  for (const Error& error : ended.errors) report(error);
  const char* word = command.pause ? "paused" : "killed";
  const boost::json::object object{{"id", run},
                                   {"state", word},
                                   {"workspace", policy::text_or_null(ended.workspace)},
                                   {"status", is_running ? boost::json::value(ended.status) : boost::json::value()}};
  TRY(print(command.json ? boost::json::serialize(object) + "\n" : strf("{} {}\n", word, run)));
  return ended.errors.empty() ? 0 : 1;
}

EndCommand& declare_end(Syntax& syntax) {
  auto& command = syntax.runs<EndCommand>(execute);
  syntax.positional("ID", command.id, kIdHelp);
  syntax.option("--grace", "SECONDS", command.grace, "Send SIGTERM first, and wait this long for the command to end");
  syntax.json(command.json);
  return command;
}

}  // namespace

void declare_pause(Syntax& syntax) { declare_end(syntax).pause = true; }

void declare_kill(Syntax& syntax) { declare_end(syntax); }

}  // namespace sandboxctl::cli
