#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/random.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "supervisor/run.h"
#include "tiers/microvm_choice.h"
#include "workspace/scratch.h"

namespace sandboxctl::cli {
namespace {

struct GuestPrepareCommand {
  std::vector<std::string> kernel;  ///< Packages, or one kernel image. With none, the distribution's is downloaded.
  bool json = false;
};

struct GuestCheckCommand {
  bool json = false;
};

/// Boots the guest with KVM, prints which monitor a run will get, and gives whether that one is a boundary.
Result<bool> report_on_guest(const StateDirectory& state, const Context& context, bool json) {
  using Kind = hypervisor::Monitor::Kind;
  tiers::Host host = TRY(supervisor::host_for_trial(state, context.caller));
  host.allow_emulation = true;
  const tiers::MonitorChoice choice = TRY(tiers::choose_monitor(host, tiers::BootCheck::kAfresh));
  const bool has_kvm = choice.monitor.kind != Kind::kQemuEmulating;
  if (!json) {
    for (const Error& why : choice.passed_over) report(why);
    TRY(print(strf("{}: {}\n", printable(choice.prepared.folder), printable(tiers::describe(choice)))));
    return has_kvm;
  }
  boost::json::array passed_over;
  for (const Error& why : choice.passed_over) passed_over.emplace_back(printable(why.message));
  TRY(print(boost::json::serialize(boost::json::object{{"folder", printable(choice.prepared.folder)},
                                                       {"kernel", printable(choice.prepared.release)},
                                                       {"monitor", to_lower(choice.monitor.name())},
                                                       {"kvm", has_kvm},
                                                       {"passed_over", passed_over}}) +
            "\n"));
  return has_kvm;
}

Result<int> execute(const GuestPrepareCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const auto work = TRY(workspace::Scratch::make(state, "guest-" + to_hex(random_bytes(8))));
  const auto prepared = TRY(hypervisor::prepare_guest(state, context.caller, command.kernel, work.path()));
  if (const auto reported = report_on_guest(state, context, command.json); !reported) {
    return fail_within(strf("the guest in {} is prepared, but cannot run", prepared.folder), reported.error());
  }
  return 0;
}

Result<int> execute(const GuestCheckCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  return TRY(report_on_guest(state, context, command.json)) ? 0 : 1;
}

}  // namespace

void declare_guest_prepare(Syntax& syntax) {
  auto& command = syntax.runs<GuestPrepareCommand>(execute);
  syntax.option("--kernel", "PACKAGE.deb|VMLINUZ", command.kernel, "Use this, and download nothing");
  syntax.json(command.json);
}

void declare_guest_check(Syntax& syntax) { syntax.json(syntax.runs<GuestCheckCommand>(execute).json); }

}  // namespace sandboxctl::cli
