#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <csignal>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "confine/apparmor.h"
#include "confine/landlock.h"
#include "supervisor/run.h"
#include "tiers/microvm_choice.h"
#include "tiers/runsc.h"
#include "tiers/systemd.h"
#include "workspace/scratch.h"

namespace sandboxctl::cli {
namespace {

struct DoctorCommand {
  bool json = false;
};

struct Finding {
  enum class Grade { kOk, kAdvice, kFailed };

  std::string name;
  Grade grade;
  std::string detail;
  std::string remedy;
};

Finding finding_of(std::string name, const Result<std::string>& result) {
  if (result) return {std::move(name), Finding::Grade::kOk, *result};
  return {std::move(name), Finding::Grade::kFailed, result.error().message, result.error().remedy};
}

Result<std::string> check_kernel() {
  utsname system{};
  TRY(sys(uname(&system), "ask for the kernel's version"));
  if (strverscmp(system.release, "6.1") >= 0) return strf("Linux {}", system.release);
  return fail(strf("Linux {} is too old", system.release), "use Linux 6.1 or later");
}

Result<std::string> check_landlock() {
  const int abi = TRY(confine::landlock_abi());
  return strf("ABI {}{}", abi,
              abi >= confine::kLandlockAbiWithSockets ? "" : "; sockets in grants are masked once, at launch");
}

/// Real runs, with a state directory of their own so that they leave no log.
class Trials {
 public:
  Trials(const Context& context, const StateDirectory& state, int null)
      : context_(context), state_(state), null_(null) {}

  Result<std::string> attempt(policy::Policy policy, const std::string& script, std::string shown) const {
    const supervisor::Request request{
        .policy = std::move(policy), .command = {"/bin/sh", "-c", script}, .streams = {null_, null_, null_}};
    const supervisor::Outcome outcome = TRY(supervisor::run(request, state_, context_.caller, context_.clock));
    if (!outcome.errors.empty()) return Failure(outcome.errors[0]);
    if (outcome.status != 0) return fail(strf("the trial exited with status {}", outcome.status));
    return shown;
  }

 private:
  const Context& context_;
  const StateDirectory& state_;
  int null_;
};

Finding check_apparmor(const Trials& trials) {
  if (!confine::apparmor_runs())
    return {"apparmor", Finding::Grade::kOk, "does not run on this host, so no profile is in force"};
  if (const auto outer = confine::confining_profile()) {
    return {"apparmor", Finding::Grade::kAdvice,
            strf("sandboxctl is itself under {}, which the workload keeps in place of its own profile", *outer)};
  }
  const std::string_view name = confine::kWorkloadProfile;
  const auto tried = trials.attempt({}, strf("grep -q '{}.* (enforce)$' /proc/self/attr/apparmor/current", name),
                                    strf("the profile {} is in force", name));
  if (tried) return finding_of("apparmor", tried);
  // The programs are in PREFIX/lib/sandboxctl once they are installed, and in build/bin before.
  const std::string programs = programs_folder().value_or("");
  const std::string prefix = parent_path(last_component(programs) == "sandboxctl" ? parent_path(programs) : programs);
  return {"apparmor", Finding::Grade::kAdvice, strf("the profile {} is not in force", name),
          strf("to load it, now and at each boot:\nsudo install -m 644 {} /etc/apparmor.d/\n"
               "sudo apparmor_parser --replace /etc/apparmor.d/{}",
               shell_word(join_path(prefix, strf("share/sandboxctl/{}", name))), name)};
}

/// A runsc that is missing or old is no fault, since a run that asks for the tier is refused.
Finding check_gvisor(const Trials& trials, const Environment& caller, const StateDirectory& state) {
  const auto runsc = tiers::find_runsc(caller, state);
  if (!runsc) return {"gvisor", Finding::Grade::kAdvice, runsc.error().message, runsc.error().remedy};
  policy::Policy policy;
  policy.sandbox.tier = policy::Tier::kGvisor;
  return finding_of(
      "gvisor", trials.attempt(policy, "grep -q '^TracerPid:.1$' /proc/self/status && ! touch /usr/x && touch /tmp/x",
                               strf("a sandbox ran under {}", *runsc)));
}

Result<> try_sandboxes(const StateDirectory& state, const Context& context, std::vector<Finding>& findings) {
  const auto scratch = TRY(workspace::Scratch::make(state, "doctor-" + to_hex(random_bytes(8))));
  Environment environment = context.caller;
  environment.set("SANDBOXCTL_HOME", join_path(scratch.path(), "state"));
  const StateDirectory trial_state = TRY(StateDirectory::open(environment));
  // Threads that copy the trials' streams may still hold it when this returns.
  const Trials trials(context, trial_state, TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR)).release());

  const auto plain =
      trials.attempt({},
                     "grep -q '^Seccomp:.2' /proc/self/status && grep -q '^CapBnd:.0*$' /proc/self/status "
                     "&& ! touch /usr/x && touch /tmp/x",
                     "namespaces, mounts, nftables, seccomp and the confined broker");
  findings.push_back(finding_of("sandbox", plain));
  if (!plain) return {};  // The other trials would only say the same.
  findings.push_back(check_apparmor(trials));
  findings.push_back(check_gvisor(trials, context.caller, trial_state));

  policy::Policy granting;
  TRY(make_folders_beneath(scratch.fd(), "grant"));
  granting.filesystem.allow.push_back({"/grant", join_path(scratch.path(), "grant"), true, "the trial"});
  findings.push_back(finding_of("grants", trials.attempt(granting, "touch /grant/x", "a host folder can be written")));

  for (const auto& [name, limit] :
       {std::pair{"cpu_millis", &policy::Resources::cpu_millis}, std::pair{"memory_mb", &policy::Resources::memory_mb},
        std::pair{"pids_max", &policy::Resources::pids_max}}) {
    policy::Policy limited;
    limited.sandbox.resources.*limit = 500;
    findings.push_back(finding_of(name, trials.attempt(limited, "true", "a sandbox ran in a cgroup with this limit")));
  }
  return {};
}

/// A tier that is missing is no fault, since a run that asks for it is refused.
Finding check_microvm(const StateDirectory& state, const Context& context) {
  const auto host = supervisor::host_for_trial(state, context.caller);
  const auto choice = host ? tiers::choose_monitor(*host) : Failure(host.error());
  if (!choice) return {"microvm", Finding::Grade::kAdvice, choice.error().message, choice.error().remedy};
  const bool is_proven = choice->monitor.kind != hypervisor::Monitor::Kind::kFirecracker;
  return {"microvm", is_proven ? Finding::Grade::kOk : Finding::Grade::kAdvice, tiers::describe(*choice)};
}

std::vector<Finding> examine(const Context& context) {
  std::vector<Finding> findings{finding_of("kernel", check_kernel()), finding_of("landlock", check_landlock())};
  const auto state = StateDirectory::open(context.caller);
  findings.push_back(finding_of("state", state ? Result<std::string>(state->path()) : Failure(state.error())));
  if (state) {
    if (auto tried = try_sandboxes(*state, context, findings); !tried) {
      findings.push_back(finding_of("sandbox", Failure(tried.error())));
    }
    findings.push_back(check_microvm(*state, context));
  }
  if (geteuid() != 0 && tiers::host_runs_systemd()) {
    findings.push_back(tiers::caller_lingers()
                           ? Finding{"cron", Finding::Grade::kOk, "your systemd manager runs while you are logged out"}
                           : Finding{"cron", Finding::Grade::kAdvice,
                                     "limits on CPU, memory and processes will work only while you are logged in",
                                     "for runs from cron, once:\n" + tiers::linger_command()});
  }
  return findings;
}

std::string_view name_of(Finding::Grade grade) {
  return grade == Finding::Grade::kOk ? "ok" : grade == Finding::Grade::kAdvice ? "advice" : "failed";
}

std::string findings_as_text(const std::vector<Finding>& findings) {
  std::string text;
  for (const auto& [name, grade, detail, remedy] : findings) {
    text += strf("{:<7} {:<11} {}\n", name_of(grade), name, printable(detail));
    if (remedy.empty()) continue;
    for (const std::string_view line : split(remedy, '\n')) text += strf("{:<20}{}\n", "", printable(line));
  }
  return text;
}

std::string findings_as_json(const std::vector<Finding>& findings, bool ok) {
  boost::json::array checks;
  for (const auto& [name, grade, detail, remedy] : findings) {
    boost::json::array steps;
    for (const std::string_view line : split(remedy, '\n')) {
      if (!line.empty()) steps.emplace_back(printable(line));
    }
    checks.push_back({{"name", name}, {"status", name_of(grade)}, {"detail", printable(detail)}, {"remedy", steps}});
  }
  return boost::json::serialize(boost::json::value{{"ok", ok}, {"checks", checks}}) + "\n";
}

Result<int> execute(const DoctorCommand& command, const Context& context) {
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  const std::vector<Finding> findings = examine(context);
  const bool ok = std::ranges::count(findings, Finding::Grade::kFailed, &Finding::grade) == 0;
  TRY(print(command.json ? findings_as_json(findings, ok) : findings_as_text(findings)));
  return ok ? 0 : 1;
}

}  // namespace

void declare_doctor(Syntax& syntax) { syntax.json(syntax.runs<DoctorCommand>(execute).json); }

}  // namespace sandboxctl::cli
