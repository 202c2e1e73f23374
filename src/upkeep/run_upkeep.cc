#include "upkeep/run_upkeep.h"

#include "upkeep/courier.h"
#include "upkeep/retention.h"

namespace sandboxctl::upkeep {

struct RunUpkeep::Work {
  Environment caller;
  std::optional<Destination> destination;
  std::optional<audit::RunId> run;
  std::optional<Queue> queue;  // Until the courier has it.
  std::unique_ptr<Courier> courier;
  std::unique_ptr<Retention> retention;
};

RunUpkeep::RunUpkeep(const policy::Policy& policy, const StateDirectory& state, const Clock& clock,
                     bool exported_by_service)
    : policy_(policy), state_(state), clock_(clock), exported_by_service_(exported_by_service) {}

RunUpkeep::~RunUpkeep() = default;

Result<> RunUpkeep::admit(const Environment& caller) {
  auto destination = choose_destination(policy_, caller, paths_);
  if (!destination) {
    if (!policy_.audit.logs_url.empty()) return fail_within(policy_.audit.origin, destination.error());
    // The variables may be meant for other programs, and are no reason to stop.
    notes_.push_back(strf("the audit log was not exported: {}; OTEL_LOGS_EXPORTER=none turns export off",
                          destination.error().message));
    destination = std::nullopt;
  }
  if (*destination || policy_.audit.retain.any()) work_ = std::make_unique<Work>(Work{caller, std::move(*destination)});
  return {};
}

Result<> RunUpkeep::adopt(audit::RunLog& log) {
  log.rotate_at({policy_.audit.rotate.max_bytes, policy_.audit.rotate.max_age_seconds});
  if (!work_) return {};
  work_->run = log.handover().identity.run;
  if (!work_->destination) return {};
  Queue queue = TRY(Queue::of(state_, *work_->destination));
  TRY(queue.add(*work_->run));
  if (!exported_by_service_) work_->queue = std::move(queue);
  return {};
}

Result<> RunUpkeep::start() {
  if (!work_ || !work_->run) return {};
  if (auto queue = std::exchange(work_->queue, std::nullopt)) {
    Courier::Orders orders{work_->destination, work_->run};
    work_->courier = TRY(Courier::start(state_, work_->caller, clock_, std::move(*queue), std::move(orders)));
  }
  if (policy_.audit.retain.any() && !work_->retention) {
    work_->retention = TRY(Retention::start(state_, clock_, policy_, *work_->run));
  }
  return {};
}

std::vector<std::string> RunUpkeep::finish() {
  if (const auto started = start(); !started) notes_.push_back(started.error().message);  // The launch may have failed.
  Courier* courier = work_ ? work_->courier.get() : nullptr;
  if (courier != nullptr) courier->finish_by(Steady::now() + std::chrono::seconds(policy_.audit.exit_wait_seconds));
  if (work_ && work_->retention) std::ranges::move(work_->retention->finish(), std::back_inserter(notes_));
  if (courier == nullptr) return std::move(notes_);

  courier->join();
  const Delivery delivery = courier->delivery();
  const std::string collector = work_->destination->url.origin();
  if (delivery.rejected > 0) {
    notes_.push_back(
        strf("{} rejected {} of the audit records ({}); their logs are kept. To send them again: "
             "sandboxctl audit export --rejected",
             collector, delivery.rejected, delivery.warning));
  } else if (!delivery.warning.empty()) {
    notes_.push_back(strf("{}: {}", collector, delivery.warning));
  }
  if (courier->queue().is_waiting(*work_->run) && policy_.audit.exit_wait_seconds > 0) {
    const std::string& cause = delivery.problem.empty() ? delivery.fault : delivery.problem;
    notes_.push_back(strf("audit records for {} are queued ({}); the next run sends them, or: sandboxctl audit export",
                          collector, cause.empty() ? "there was no time to send all" : cause));
  }
  return std::move(notes_);
}

}  // namespace sandboxctl::upkeep
