// sandboxctl policy reload

#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "policy/json_values.h"
#include "supervisor/control_client.h"
#include "supervisor/roster.h"

namespace sandboxctl::cli {
namespace {

struct PolicyReloadCommand {
  std::string run;
  bool ignore_unseen = false;
  bool json = false;
};

constexpr std::chrono::seconds kReloadPatience{60};

Result<supervisor::Reloaded> ask_to_reload(const PolicyReloadCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  auto running = supervisor::find_running(state, command.run);
  if (!running && running.error().errnum == ESRCH) {
    const auto named = supervisor::find_sandbox(state, command.run);
    if (named && named->state == supervisor::Enrolled::State::kRunning) running = named->sandbox.id;
  }
  const std::string run = TRY(std::move(running));
  auto reply = TRY(supervisor::call_supervisor(state, run, supervisor::Reload{command.ignore_unseen}, kReloadPatience));
  if (auto* reloaded = std::get_if<supervisor::Reloaded>(&reply)) return std::move(*reloaded);
  return fail("the run gave an answer that makes no sense here");
}

Result<int> execute(const PolicyReloadCommand& command, const Context& context) {
  const auto reloaded = ask_to_reload(command, context);
  if (command.json) {
    const auto object = reloaded
                            ? boost::json::object{{"reloaded", true},
                                                  {"hash", reloaded->hash},
                                                  {"closed", reloaded->closed},
                                                  {"warnings", policy::array_of(reloaded->warnings, policy::json_text)}}
                            : boost::json::object{{"reloaded", false},
                                                  {"error", policy::json_text(reloaded.error().message)},
                                                  {"remedy", policy::text_or_null(reloaded.error().remedy)}};
    TRY(print(boost::json::serialize(object) + "\n"));
    return reloaded ? 0 : 1;
  }
  if (!reloaded) return Failure(reloaded.error());
  for (const std::string& warning : reloaded->warnings) note(warning);
  TRY(print(strf("reloaded: the policy's hash is {}; open requests and connections closed: {}\n", reloaded->hash,
                 reloaded->closed)));
  return 0;
}

}  // namespace

void declare_policy_reload(Syntax& syntax) {
  auto& command = syntax.runs<PolicyReloadCommand>(execute);
  syntax.positional("ID", command.run, "A run's id, or `last`");
  syntax.flag("--ignore-unseen", command.ignore_unseen,
              "Let a new rule on history start from now. Else it denies until its window has passed");
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
