#include "cli/run.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "authoring/suggest.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "policy/flags.h"
#include "policy/load.h"
#include "supervisor/attendance.h"
#include "supervisor/in_place.h"
#include "supervisor/run.h"

namespace sandboxctl::cli {
namespace {

/// How many kinds of denial the summary at exit lists. `audit show` has them all.
constexpr size_t kDenialsShown = 5;

std::string describe_limit(std::string_view key, const policy::Sandbox& sandbox) {
  struct Limit {
    std::string_view key;
    std::optional<uint64_t> value;
    std::string_view effect;
  };
  const policy::Resources& resources = sandbox.resources;
  for (const auto& limit : std::initializer_list<Limit>{
           {"cpu_millis", resources.cpu_millis, "the sandbox was slowed"},
           {"memory_mb", resources.memory_mb, "the kernel killed a process"},
           {"pids_max", resources.pids_max, "a new process or thread was refused"},
           {"open_files_max", resources.open_files_max, "a process could open no more files"},
           {"wall_time_seconds", resources.wall_time_seconds, "the sandbox was killed"},
           {"outbound_bytes_max", resources.outbound_bytes_max, "nothing more was sent"},
           {"max_bytes", sandbox.workspace.max_bytes, "the workspace was full"},
       }) {
    if (limit.key == key) return strf("limit hit: {} ({}): {}", key, limit.value.value_or(0), limit.effect);
  }
  return strf("limit hit: {}", key);
}

void sum_up_denials(const decide::Summary& summary, const std::string& run) {
  if (!summary.audit_error.empty())
    note("the audit log could not be written, so all was denied: " + summary.audit_error);
  if (summary.audit_limit_hit) note("the audit log reached its limit, and all that followed was denied");
  if (summary.total_denials == 0) return;
  for (const decide::DenialCount& denial :
       std::span(summary.denials).first(std::min(summary.denials.size(), kDenialsShown))) {
    note(strf("denied: {} ({}){}", denial.what, decide::to_string(denial.reason),
              denial.count > 1 ? strf(", {} times", denial.count) : ""));
  }
  note(strf("{} denied in all; see: sandboxctl audit show {}", summary.total_denials, run));
  if (std::ranges::any_of(summary.denials, authoring::may_be_suggested, &decide::DenialCount::reason)) {
    note("for the lines that would allow them: sandboxctl policy suggest " + run);
  }
}

void sum_up(const supervisor::Outcome& outcome, const policy::Sandbox& sandbox) {
  for (const std::string& line : outcome.notes) note(line);
  if (const auto& labels = outcome.denials.labels; !labels.empty()) note("labels held: " + join(labels, ", "));
  sum_up_denials(outcome.denials, outcome.run);
  for (const std::string& key : outcome.limits) note(describe_limit(key, sandbox));
  if (!outcome.denials.budget_use.empty()) note("budgets used: " + outcome.denials.budget_use);
  // A process can run out of descriptors and exit between two looks at it, and the kernel keeps no count.
  const auto open_files = sandbox.resources.open_files_max;
  if (open_files && outcome.status != 0 && outcome.errors.empty() && outcome.limits.empty()) {
    note(strf("if the command ran out of open files, the cause is open_files_max ({})", *open_files));
  }
  for (const Error& error : outcome.errors) report(error);
}

}  // namespace

Result<supervisor::Request> request_for(const RunCommand& command, const Environment& caller) {
  supervisor::Request request{
      .command = command.command, .project = command.project, .audit_path = command.audit, .relay = command.relay};
  request.allow_emulation = command.allow_emulation;
  request.workspace = command.workspace;
  request.tell = note;
  request.progress = terminal_progress;
  policy::Policy& policy = request.policy;
  if (command.policy) policy = TRY(policy::load_policy(*command.policy, caller));
  if (command.image) policy.sandbox.image = command.image;
  if (command.tier) TRY(policy::apply_tier_flag(policy, *command.tier));
  for (const std::string& input : command.inputs) TRY(policy::apply_input_flag(policy, input, caller));
  if (command.in_place) {
    TRY(supervisor::apply_in_place_flag(policy, *command.project));
    request.project.reset();
    request.in_place = command.project;
  }
  for (const std::string& variable : command.variables) TRY(policy::apply_env_flag(policy, variable));
  for (const std::string& binding : command.credentials) TRY(policy::apply_credential_flag(policy, binding, caller));
  request.credential_flags = command.credentials;
  for (const std::string& port : command.ports) request.ports.push_back(TRY(supervisor::parse_forwarded_port(port)));
  if (command.ask) policy::apply_ask_flag(policy);
  for (const std::string& kind : command.approve) TRY(policy::apply_approve_flag(policy, kind));
  request.waivers = TRY(policy::Waivers::parse(command.allow_unenforced));
  return request;
}

Result<int> run_attended(const RunCommand& command, const Context& context, supervisor::Attendance& attendance) {
  // A closed pipe or a limit on file size is an error to report, with the sandbox cleaned up.
  for (const int signal : {SIGPIPE, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  // If this fails the run tries again, and says why.
  if (auto broker = supervisor::BrokerProcess::start()) attendance.broker.emplace(*std::move(broker));
  supervisor::Request request = TRY(request_for(command, context.caller));
  request.streams = command.streams;
  request.attendance = &attendance;
  attendance.flags = command.flags;
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  if (command.ask) note("what no route covers will wait; answer in another terminal, with: sandboxctl approvals watch");
  const supervisor::Outcome outcome = TRY(supervisor::run(request, state, context.caller, context.clock));
  sum_up(outcome, request.policy.sandbox);
  const bool lacked_something = outcome.status == supervisor::kStatusNotFound || outcome.denials.total_denials > 0;
  if (lacked_something && !command.policy && access("policy.yaml", F_OK) == 0) {
    note("this run had no policy; the one in this folder is used only with: --policy policy.yaml");
  }
  using Ending = supervisor::Attendance::Ending;
  if (attendance.ending == Ending::kKilled) note("the sandbox was ended by `sandboxctl kill`");
  if (attendance.ending == Ending::kPaused) note("paused; go on with: sandboxctl resume " + outcome.run);
  attendance.note_outcome(outcome);
  return outcome.status;
}

namespace {

Result<int> execute(const RunCommand& command, const Context& context) {
  supervisor::Attendance attendance;
  if (command.detach) return run_detached(command, context, attendance);
  const Result<int> status = run_attended(command, context, attendance);
  attendance.answer_waiting();
  return status;
}

void declare_run_arguments(Syntax& syntax, RunCommand& run) {
  declare_sandbox_options(syntax, run);
  syntax.flag("-d,--detach", run.detach, "Print the run's id once the command has started, and leave it running");
  syntax.record_flags(run.flags);
  syntax.command_after_dashes(run.command,
                              "usage: sandboxctl run [OPTIONS] -- COMMAND...   (see sandboxctl run --help)");
  syntax.footer("The command follows `--`:\n  sandboxctl run --policy policy.yaml --project . -- python analyse.py");
}

}  // namespace

void declare_sandbox_options(Syntax& syntax, RunCommand& run) {
  syntax.option("--policy", "FILE", run.policy, "The policy. Without one there is no network");
  syntax.option("--tier", "TIER", run.tier, "The kind of isolation: container, gvisor, microvm, kubernetes or kata");
  syntax.option("--image", "NAME", run.image, "Use this imported image as the root, in place of the host's /usr");
  syntax.option("--workspace", "NAME", run.workspace, "Restore this workspace, and save it at the end");
  syntax.option("--project", "DIR", run.project, "Start with a copy of this folder as the workspace");
  syntax.flag("--in-place", run.in_place, "Work on the project's folder itself, with no review").needs("--project");
  syntax.option("--input", "PATH[:INSIDE]", run.inputs, "Grant a file or folder, read-only");
  syntax.option("--env", "NAME=VALUE", run.variables, "Set a variable inside");
  syntax.option("--credential", "HOST=env:NAME|file:PATH", run.credentials,
                "Add a bearer secret to the host's routes, at the gateway");
  syntax.option("--port", "[HOST_PORT:]PORT", run.ports, "Show a server in the sandbox on this host's 127.0.0.1");
  syntax.option("--audit", "FILE", run.audit, "Write the audit log here, not in the state directory");
  syntax.flag("--ask", run.ask, "Hold a request that no route covers until it is answered in `sandboxctl approvals`");
  syntax.option("--approve", "KIND", run.approve,
                "Approve ahead, on record: network_expansion, publish, persistent_write, route, command or tool");
  syntax.option("--allow-unenforced", "LIST", run.allow_unenforced,
                "Go ahead although these policy keys cannot be enforced. Turns nothing off");
  syntax.flag("--allow-emulation", run.allow_emulation,
              "Where KVM does not work, emulate a microVM in software. For tests: it is not a security boundary");
  syntax.flag("--relay", run.relay, "Pass no descriptor out of the sandbox: relay all its streams over the channel");
}

void declare_run(Syntax& syntax) { declare_run_arguments(syntax, syntax.runs<RunCommand>(execute)); }

Result<RunCommand> parse_run(Words words) {
  RunCommand run;
  const auto declare = [&](Syntax& syntax) {
    syntax.runs<RunCommand>(execute);
    declare_run_arguments(syntax, run);
  };
  TRY(Syntax::parse(std::move(words), [&](Syntax& program) { program.command("run", "", declare); }));
  return run;
}

}  // namespace sandboxctl::cli
