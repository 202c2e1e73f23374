#include "audit/parts.h"
#include "audit/timeline.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace sandboxctl::cli {
namespace {

struct AuditShowCommand {
  std::string run;
  bool json = false;
};

Result<int> execute(const AuditShowCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const audit::FoundLog log = TRY(audit::find_log(state, command.run));
  const bool running = audit::is_being_written(log.file.get());
  const Fd records = TRY(audit::whole_log(log));
  if (const auto gap = TRY(audit::list_parts(log.path)).gap) note(gap->describe());
  audit::Timeline timeline(records.get());

  std::optional<audit::Moment> moment = TRY(timeline.next());
  if (!moment || !moment->entry) return fail(strf("{} does not start with an audit record", log.path));
  const uint64_t began = moment->entry->time;
  std::string out = command.json ? strf(R"({{"run":"{}","resource":{},"events":[)", moment->entry->run.str(),
                                        to_json(moment->entry->resource))
                                 : describe_run(*moment->entry);

  bool ended = false;
  uint64_t unreadable = 0;
  std::string_view separator = "\n";
  while (moment) {
    if (command.json) {
      out.append(std::exchange(separator, ",\n")).append(to_json(*moment));
    } else {
      out.append(describe(*moment, began)).append("\n");
    }
    if (!moment->entry) ++unreadable;
    ended = ended || (moment->entry && moment->entry->is(audit::Event::kEnd));
    if (out.size() >= 32768) TRY(print(std::exchange(out, {})));
    moment = TRY(timeline.next());
  }

  if (command.json) {
    out += strf("\n],\"ended\":{}}}\n", ended);
  } else if (!ended) {
    out += running ? "\nThe run is still going.\n" : "\nThe log has no end. `sandboxctl audit verify` says more.\n";
  }
  TRY(print(out));
  if (unreadable == 0) return 0;
  return fail(strf("{} is damaged: {} of its lines cannot be read", log.path, unreadable),
              "check it with: sandboxctl audit verify");
}

}  // namespace

void declare_audit_show(Syntax& syntax) {
  auto& command = syntax.runs<AuditShowCommand>(execute);
  syntax.positional("RUN", command.run, kRunHelp);
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
