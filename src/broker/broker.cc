#include "broker/broker.h"

#include "mcp/address.h"

namespace sandboxctl::broker {
namespace {

/// How long an effect may wait to be written, and how many of those pass between checkpoints.
constexpr std::chrono::milliseconds kTick{250};
constexpr unsigned kTicksPerCheckpoint = 4;

/// How long init has to kill everything. The supervisor's is shorter, so that it acts first when it can.
constexpr std::chrono::seconds kGraceAfterWallTime{5};

}  // namespace

Broker::Broker(Config config, Link& supervisor, int log, const Clock& clock)
    : supervisor_(supervisor),
      transfer_(config.transfer),
      wall_time_seconds_(config.resources.wall_time_seconds),
      log_(log, config.log, clock),
      decider_(std::move(config.network),
               {.outbound_bytes = config.resources.outbound_bytes_max, .budgets = std::move(config.budgets)}, log_,
               clock, std::move(config.behaviour)),
      conduct_(loop_, decider_, std::bind_front(&Broker::tell_init, this),
               std::bind_front(&Broker::stop_on_error, this)),
      operator_commands_(log_, clock),
      leases_(std::move(config.credentials), decider_, clock,
              [this](const credentials::LeaseRequest& request) { return tell_supervisor(request); }),
      leaves_(std::move(config.authority), clock),
      mcp_endpoint_(mcp::endpoint_in(config.gateway.range)),
      gateway_(loop_, clock, decider_, leases_, leaves_, std::move(config.gateway)) {
  const auto poll_reads = [this] {
    conduct_.poll_reads();
    if (servers_) servers_->poll_reads();
  };
  const auto review_soon = [this] { review_ = loop_.after({}, [this] { decider_.review(); }); };
  decider_.set_hooks({.poll_reads = poll_reads, .review_soon = review_soon});
  if (config.servers.policy.servers.empty()) return;
  const auto tell = [this](const FromBroker& message, Fd fd) {
    stop_on_error(tell_supervisor(message, std::move(fd)));
  };
  servers_.emplace(Servers::Parts{loop_, clock, decider_, gateway_, leases_.secrets(), transfer_, tell},
                   std::move(config.servers));
}

std::vector<std::string> Broker::end_servers() {
  if (!servers_) return {};
  // The loop runs a little longer, for them alone.
  channel_watch_ = {};
  supervisor_watch_ = {};
  tick_ = {};
  wall_time_ = {};
  return servers_->shut_down();
}

Finished Broker::serve(Fd channel_socket) {
  stop_on_error(start(std::move(channel_socket)));
  if (!error_) loop_.run();
  conduct_.poll_reads();
  decider_.asks().set_approver({});
  gateway_.shut_down();
  std::vector<std::string> notes = end_servers();
  const auto flushed = log_.flush();
  Finished finished{decider_.summary(), error_, std::move(notes)};
  if (auto allowed = decider_.judge_save(); !allowed) finished.summary.save_refusal = std::move(allowed.error());
  if (!flushed) finished.summary.audit_error = flushed.error().message;
  return finished;
}

Result<> Broker::start(Fd channel_socket) {
  channel_ = TRY(channel::Channel::open(std::move(channel_socket), channel::Side::kHost, transfer_,
                                        std::bind_front(&Broker::hear_init, this)));
  channel_watch_ = loop_.watch(channel_->fd(), [this] { stop_on_error(channel_->service()); });
  supervisor_watch_ = loop_.watch(supervisor_.fd(), [this] { stop_on_error(hear_supervisor()); });
  tick_ = loop_.after(kTick, [this] { stop_on_error(keep_time()); });
  decider_.asks().set_approver({[this](const decide::Ask& ask) { stop_on_error(tell_supervisor(ask)); },
                                [this](decide::AskWithdrawn ask) { stop_on_error(tell_supervisor(ask)); }});
  return tell_supervisor(Ready{});
}

void Broker::stop_on_error(const Result<>& result) {
  if (result) return;
  if (!error_) error_ = result.error();
  loop_.stop();
}

Result<> Broker::tell_supervisor(const FromBroker& message, Fd descriptor) {
  // It never waits: the operator may have suspended the supervisor, and the wall time must still end the run.
  supervisor_.queue(message, std::move(descriptor));
  TRY(supervisor_.flush());
  if (supervisor_.queued_bytes() > kMaxFrameFromBroker) return fail("the supervisor has stopped reading");
  return {};
}

Result<> Broker::tell_init(const channel::ToInit& message) { return channel_->send(wire::encode(message)); }

Result<> Broker::hear_supervisor() {
  auto received = TRY(supervisor_.try_receive<ToBroker>());
  if (!received) return {};
  return std::visit(Overloaded{
                        [&](const channel::ToInit& message) { return pass_to_init(message); },
                        [&](credentials::LeaseAnswer& answer) -> Result<> {
                          leases_.deliver(std::move(answer));
                          return {};
                        },
                        [&](const audit::Checkpoint& checkpoint) -> Result<> {
                          awaiting_checkpoint_ = false;
                          if (!log_.write_checkpoint(checkpoint)) return {};
                          if (received->descriptor) log_.continue_in(std::move(received->descriptor));
                          return tell_supervisor(CheckpointWritten{});
                        },
                        [&](decide::Answer& answer) -> Result<> {
                          decider_.asks().deliver(std::move(answer));
                          return {};
                        },
                        [&](decide::ApproverAttached news) -> Result<> {
                          decider_.asks().set_attached(news.attached);
                          return {};
                        },
                        [&](decide::Successor& next) { return reload(next); },
                        [&](SandboxLaunched& launched) -> Result<> {
                          if (servers_) servers_->hear(std::move(launched));
                          return {};
                        },
                        [&](Finish) -> Result<> {
                          loop_.stop();
                          return {};
                        },
                    },
                    received->message);
}

Result<> Broker::reload(decide::Successor& next) {
  auto reloaded = decider_.reload(std::move(next), [this](bool rules_changed) {
    gateway_.note_reload();
    if (servers_) servers_->note_reload();
    if (rules_changed) leases_.end_all();
  });
  return tell_supervisor(reloaded ? ReloadDone{*std::move(reloaded)} : ReloadDone{reloaded.error()});
}

Result<> Broker::pass_to_init(const channel::ToInit& message) {
  if (wall_time_seconds_ && std::holds_alternative<channel::StartCommand>(message)) {
    // The supervisor has the same deadline, but cannot act on it while it is suspended.
    wall_time_ = loop_.after(std::chrono::seconds(*wall_time_seconds_), [this] { end_wall_time(); });
  }
  if (const auto* task = std::get_if<channel::StartTask>(&message)) {
    if (const auto admitted = conduct_.admit(*task); !admitted) {
      const channel::TaskEvent refused{task->id, channel::TaskEnded{.error = admitted.error()}};
      return tell_supervisor(channel::CommandEvent(refused));
    }
    operator_commands_.note_admitted(*task);
  }
  return tell_init(message);
}

// Whoever has taken over gVisor or a guest's kernel need not obey, so the ways out close regardless.
void Broker::end_wall_time() {
  stop_on_error(tell_init(channel::KillEverything{}));
  wall_time_ = loop_.after(kGraceAfterWallTime, [this] {
    gateway_.shut_down();
    if (servers_) servers_->wind_down();
  });
}

Result<> Broker::hear_init(std::string_view bytes, Fd stream) {
  const auto message = TRY(wire::decode<channel::FromInit>(bytes));
  if (const auto* event = std::get_if<channel::CommandEvent>(&message)) {
    if (std::holds_alternative<channel::CommandEnded>(*event)) {
      conduct_.note_ended();
      // Here and not at Finish, so that the wall time ends them even while the supervisor is suspended.
      if (servers_) servers_->wind_down();
    }
    if (const auto* news = std::get_if<channel::TaskEvent>(event)) operator_commands_.hear(*news);
    return tell_supervisor(*event, std::move(stream));
  }
  const auto* opened = std::get_if<channel::ConnectionOpened>(&message);
  if (servers_ && opened != nullptr && opened->dialled.address == mcp_endpoint_.address &&
      opened->dialled.port == mcp_endpoint_.port) {
    if (is_stream_socket(stream)) servers_->serve(std::move(stream));
    return {};
  }
  return hear_workload({decider_, gateway_, conduct_}, message, std::move(stream));
}

// A log that cannot be written does not stop the broker. It denies everything from then on, and the summary says why.
Result<> Broker::keep_time() {
  tick_ = loop_.after(kTick, [this] { stop_on_error(keep_time()); });
  leases_.fail_overdue();
  decider_.asks().expire();
  TRY(supervisor_.flush());
  if (!log_.flush() || ++ticks_ % kTicksPerCheckpoint != 0 || awaiting_checkpoint_) return {};
  const auto due = log_.checkpoint_due();
  awaiting_checkpoint_ = due && due->has_value();
  return awaiting_checkpoint_ ? tell_supervisor(CheckpointWanted{**due}) : Result<>();
}

}  // namespace sandboxctl::broker
