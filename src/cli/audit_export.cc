#include <boost/json/array.hpp>

#include "audit/store.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/workspace_kit.h"
#include "policy/json_values.h"
#include "policy/load.h"
#include "supervisor/writable_grants.h"
#include "upkeep/courier.h"

namespace sandboxctl::cli {
namespace {

using upkeep::Queue;

constexpr uint32_t kExportSeconds = 60;

/// The queue of the collector that --policy names, or else the variables.
Result<Queue> chosen_queue(const WorkspaceCommand& command, const StateDirectory& state, const Environment& caller) {
  policy::Policy policy;
  if (command.has("--policy")) policy = TRY(policy::load_policy(command.get("--policy"), caller));
  if (command.has("--tenant")) policy.sandbox.identity.tenant = command.get("--tenant");
  credentials::SourcePaths paths;
  const Environment for_commands = supervisor::WritableGrants(policy.filesystem).for_host_commands(caller);
  const auto destination = TRY(upkeep::choose_destination(policy, for_commands, paths));
  if (destination) return Queue::of(state, *destination);
  return fail("no collector is named", "give --policy with audit.otlp_endpoint, or set OTEL_EXPORTER_OTLP_ENDPOINT");
}

Result<std::vector<audit::RunId>> all_runs_in(const Queue& queue) {
  std::vector<audit::RunId> runs = TRY(queue.waiting());
  for (audit::RunId& run : TRY(queue.rejected())) runs.push_back(std::move(run));
  return runs;
}

/// The queues to work on, with what the arguments add to them.
Result<std::vector<Queue>> prepare_queues(const WorkspaceCommand& command, const StateDirectory& state,
                                          const Environment& caller) {
  std::vector<Queue> queues;
  if (command.has("--policy") || command.has("RUN") || command.has("--adopt")) {
    const Queue& queue = queues.emplace_back(TRY(chosen_queue(command, state, caller)));
    for (const std::string& name : command.all("RUN")) {
      const audit::FoundLog log = TRY(audit::find_log(state, name));
      if (!log.run) return fail(strf("{} is a path, and only a run can be exported", name), "give its id, or `last`");
      TRY(queue.add(*log.run));
    }
    for (const std::string& id : command.all("--adopt")) {
      const Queue old = TRY(Queue::open(state, id));
      for (const audit::RunId& run : TRY(all_runs_in(old))) TRY(old.move_to(queue, run));
    }
  } else {
    queues = TRY(Queue::all(state));
    std::erase_if(queues, [&](const Queue& queue) {
      const auto destination = queue.destination();
      return command.has("--tenant") && (!destination || destination->tenant != command.get("--tenant"));
    });
  }
  for (const Queue& queue : queues) {
    if (!command.has("--rejected")) break;
    for (const audit::RunId& run : TRY(queue.rejected())) TRY(queue.add(run));
  }
  return queues;
}

Result<int> discard_queued(const WorkspaceCommand& command, const StateDirectory& state) {
  const std::string name = command.get("--discard");
  const auto one_run = audit::RunId::parse(name);
  std::vector<Queue> queues;
  if (one_run) queues = TRY(Queue::all(state));
  if (!one_run) queues.push_back(TRY(Queue::open(state, name)));
  uint64_t count = 0;
  for (const Queue& queue : queues) {
    for (const audit::RunId& run : TRY(all_runs_in(queue))) {
      if (one_run && run != *one_run) continue;
      TRY(queue.forget(run));
      ++count;
    }
  }
  return print_answer(command, {{"ok", true}, {"discarded", count}},
                      strf("{} will not be sent, and can now be pruned\n", count_text(count, "log")));
}

struct QueueStanding {
  boost::json::object json;
  std::string text;
  bool is_clear;
};

Result<QueueStanding> standing_of(const StateDirectory& state, const Queue& queue, const upkeep::Delivery& delivery) {
  uint64_t running = 0;
  const std::vector<audit::RunId> queued = TRY(queue.waiting());
  for (const audit::RunId& run : queued) {
    const auto log = audit::open_regular(audit::log_path(state, run));
    if (log && audit::is_being_written(log->get())) ++running;
  }
  const uint64_t waiting = queued.size() - running;
  const uint64_t rejected = TRY(queue.rejected()).size();
  const auto destination = queue.destination();
  const std::string url = destination ? destination->url.str() : "";
  const std::string tenant = destination ? destination->tenant : "";
  std::string problem = delivery.problem.empty() ? delivery.fault : delivery.problem;
  if (!destination) problem = destination.error().message;

  std::string text =
      strf("{}  {}  tenant {}\n  {} sent; {} waiting, {} running, {} with rejected records\n", queue.id(), url, tenant,
           count_text(delivery.sent, "record"), count_text(waiting, "log"), running, rejected);
  for (const std::string& line : {problem, delivery.warning}) text += line.empty() ? "" : strf("  {}\n", line);
  return QueueStanding{{{"queue", queue.id()},
                        {"endpoint", policy::text_or_null(url)},
                        {"tenant", policy::text_or_null(tenant)},
                        {"records_sent", delivery.sent},
                        {"records_rejected", delivery.rejected},
                        {"logs_waiting", waiting},
                        {"logs_running", running},
                        {"logs_rejected", rejected},
                        {"problem", policy::text_or_null(problem)},
                        {"warning", policy::text_or_null(delivery.warning)}},
                       std::move(text),
                       waiting == 0 && rejected == 0 && problem.empty()};
}

Result<int> export_audit_logs(const WorkspaceCommand& command, const Context& context) {
  const auto seconds = command.has("--timeout") ? parse_integer<uint32_t>(command.get("--timeout")) : kExportSeconds;
  const bool adds = command.has("RUN") || command.has("--adopt") || command.has("--rejected");
  const bool only_looks = command.has("--status");
  if (seconds.value_or(0) == 0 || int{adds} + int{only_looks} + int{command.has("--discard")} > 1) {
    note(seconds > 0U ? "--status and --discard each go alone" : "--timeout takes a number of seconds, 1 or more");
    return kUsageStatus;
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  if (command.has("--discard")) return discard_queued(command, state);

  const std::vector<Queue> queues = TRY(prepare_queues(command, state, context.caller));
  const auto deadline = upkeep::Steady::now() + std::chrono::seconds(*seconds);
  std::vector<std::unique_ptr<upkeep::Courier>> couriers(queues.size());
  for (size_t i = 0; i < queues.size(); ++i) {
    if (only_looks || TRY(queues[i].waiting()).empty()) continue;
    Queue own = TRY(Queue::open(state, queues[i].id()));
    const upkeep::Courier::Orders orders{.waits_for_connection = command.has("--timeout"), .deadline = deadline};
    couriers[i] = TRY(upkeep::Courier::start(state, context.caller, context.clock, std::move(own), orders));
  }

  boost::json::array listed;
  std::string text = queues.empty() ? "No log has been queued for a collector.\n" : "";
  bool is_clear = true;
  for (size_t i = 0; i < queues.size(); ++i) {
    if (couriers[i]) couriers[i]->join();
    QueueStanding standing =
        TRY(standing_of(state, queues[i], couriers[i] ? couriers[i]->delivery() : upkeep::Delivery()));
    listed.emplace_back(std::move(standing.json));
    text += standing.text;
    is_clear = is_clear && standing.is_clear;
  }
  TRY(print_answer(command, {{"ok", is_clear}, {"queues", std::move(listed)}}, text));
  return is_clear ? 0 : 1;
}

}  // namespace

WorkspaceVerb audit_export_verb() {
  using Parameter = WorkspaceVerb::Parameter;
  return {"export",
          "Send queued records to their collectors",
          {{"RUN", Parameter::kMany, "Also send these runs' logs, from their start: an id, or `last`"},
           {"--policy", Parameter::kOptional, "Send only to this policy's collector, with today's settings", "FILE"},
           {"--status", Parameter::kFlag, "Send nothing, and say what is waiting"},
           {"--rejected", Parameter::kFlag, "Send again the logs of which a collector rejected records"},
           {"--adopt", Parameter::kOptional, "Move another queue's logs to this collector", "QUEUE"},
           {"--discard", Parameter::kOptional, "Give up on a queue's logs, or on one run's", "QUEUE|RUN"},
           {"--timeout", Parameter::kOptional, "Keep trying this long, even to connect. Else 60", "SECONDS"}},
          export_audit_logs};
}

}  // namespace sandboxctl::cli
