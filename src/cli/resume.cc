// sandboxctl resume

#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/run.h"
#include "policy/load.h"
#include "supervisor/attendance.h"
#include "supervisor/paused.h"
#include "supervisor/roster.h"
#include "workspace/store.h"

namespace sandboxctl::cli {
namespace {

struct ResumeCommand {
  std::string id;
};

/// With the first, which scripts are likeliest to hold on to.
constexpr size_t kMaxFormerIds = 1000;

Result<supervisor::Enrolled> find_to_resume(const StateDirectory& state, const std::string& word) {
  if (word != "last") return supervisor::find_sandbox(state, word);
  std::vector<supervisor::Enrolled> all = TRY(supervisor::list_sandboxes(state));
  std::erase_if(all, [](const auto& one) { return one.state != supervisor::Enrolled::State::kPaused; });
  if (all.empty()) return fail("no sandbox is paused");
  return std::move(all.back());
}

Result<RunCommand> command_of(const supervisor::Paused& record, const Environment& caller) {
  std::vector<std::string> words = {"run"};
  words.insert(words.end(), record.flags.begin(), record.flags.end());
  for (const std::string& name : record.variables) {
    const auto value = caller.get(name);
    if (!value) {
      return fail(strf("the run had your variable {} by --env, and its value was not kept", name),
                  strf("set {} again, and then resume", name));
    }
    words.push_back(strf("--env={}={}", name, *value));
  }
  if (!record.sandbox.workspace.empty()) words.push_back("--workspace=" + record.sandbox.workspace);
  words.emplace_back("--");
  words.insert(words.end(), record.sandbox.command.begin(), record.sandbox.command.end());
  return parse_run(std::move(words));
}

/// A run makes a workspace that it does not find, and an empty one would pass for the work having been lost.
Result<> check_paused_workspace(const supervisor::Description& sandbox, const RunCommand& command,
                                const StateDirectory& state, const Context& context) {
  if (sandbox.workspace.empty()) return {};
  if (command.policy) {
    const std::string tenant = TRY(policy::load_policy(*command.policy, context.caller)).sandbox.identity.tenant;
    if (tenant != sandbox.tenant) {
      return fail(
          strf("the workspace is in the tenant \"{}\", and the policy now names \"{}\"", sandbox.tenant, tenant),
          "put the policy's tenant back");
    }
  }
  const auto store = TRY(workspace::Store::open(state, sandbox.tenant, context.clock));
  if (const auto found = store.find(sandbox.workspace); !found) {
    return Failure(Error{found.error().message, "forget the paused sandbox with: sandboxctl kill " + sandbox.id});
  }
  return {};
}

Result<int> execute(const ResumeCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const supervisor::Enrolled found = TRY(find_to_resume(state, command.id));
  const std::string& paused = found.sandbox.id;
  if (found.state != supervisor::Enrolled::State::kPaused) return fail(strf("sandbox {} is running", paused));
  const Fd claim = TRY(supervisor::claim_paused(state, paused));
  const supervisor::Paused record = TRY(supervisor::read_paused(state, paused));
  // SANDBOXCTL_HOME may be a relative path, and the current folder is about to change.
  Environment caller = context.caller;
  caller.set("SANDBOXCTL_HOME", state.path());
  TRY(sys(chdir(record.directory.c_str()), "enter {}, where the run was started", record.directory));
  const RunCommand again = TRY(command_of(record, caller));
  TRY(check_paused_workspace(record.sandbox, again, state, context));

  supervisor::Attendance attendance{.former_ids = record.sandbox.former_ids};
  if (attendance.former_ids.size() >= kMaxFormerIds) attendance.former_ids.erase(attendance.former_ids.begin() + 1);
  attendance.former_ids.push_back(paused);
  attendance.on_started = [&](const std::string&) { return supervisor::forget_paused(state, paused); };
  return TRY(run_detached(again, {caller, context.clock}, attendance)) == 0 ? 0 : 1;
}

}  // namespace

void declare_resume(Syntax& syntax) { syntax.positional("ID", syntax.runs<ResumeCommand>(execute).id, kIdHelp); }

}  // namespace sandboxctl::cli
