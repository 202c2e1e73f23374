#include "broker/broker.h"

#include <netinet/in.h>
#include <sys/socket.h>

namespace sandboxctl::broker {
namespace {

/// How long an effect may wait to be written, and how many of those pass between checkpoints.
constexpr std::chrono::milliseconds kTick{250};
constexpr unsigned kTicksPerCheckpoint = 4;

/// Init could pass anything. A file that never blocks, for one, would keep the loop from all else.
bool is_stream_socket(const Fd& fd) {
  int type = 0;
  socklen_t size = sizeof type;
  return fd && getsockopt(fd.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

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
      leases_(std::move(config.credentials), decider_, clock,
              [this](const credentials::LeaseRequest& request) { return tell_supervisor(request); }),
      leaves_(std::move(config.authority), clock),
      gateway_(loop_, clock, decider_, leases_, leaves_, std::move(config.gateway)) {}

Finished Broker::serve(Fd channel_socket) {
  stop_on_error(start(std::move(channel_socket)));
  if (!error_) loop_.run();
  conduct_.poll_reads();
  decider_.asks().set_approver({});
  gateway_.shut_down();
  const auto flushed = log_.flush();
  Finished finished{decider_.summary(), error_};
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
                          return log_.write_checkpoint(checkpoint) ? tell_supervisor(CheckpointWritten{}) : Result<>();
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
    if (rules_changed) leases_.end_all();
  });
  return tell_supervisor(reloaded ? ReloadDone{*std::move(reloaded)} : ReloadDone{reloaded.error()});
}

Result<> Broker::pass_to_init(const channel::ToInit& message) {
  if (wall_time_seconds_ && std::holds_alternative<channel::StartCommand>(message)) {
    // The supervisor has the same deadline, but cannot act on it while it is suspended.
    wall_time_ = loop_.after(std::chrono::seconds(*wall_time_seconds_),
                             [this] { stop_on_error(tell_init(channel::KillEverything{})); });
  }
  if (const auto* task = std::get_if<channel::StartTask>(&message)) {
    if (const auto admitted = conduct_.admit(*task); !admitted) {
      const channel::TaskEvent refused{task->id, channel::TaskEnded{.error = admitted.error()}};
      return tell_supervisor(channel::CommandEvent(refused));
    }
  }
  return tell_init(message);
}

Result<> Broker::hear_init(std::string_view bytes, Fd stream) {
  return std::visit(
      Overloaded{
          [&](const channel::CommandEvent& event) { return tell_supervisor(event, std::move(stream)); },
          [&](const channel::ConnectionOpened& opened) -> Result<> {
            if (is_stream_socket(stream)) gateway_.serve(std::move(stream), opened.dialled);
            return {};
          },
          [&](const channel::ConnectionRefused& refused) -> Result<> {
            gateway_.note_refused(refused.dialled, refused.ip_protocol);
            return {};
          },
          [&](channel::RefusalsLost) -> Result<> {
            decider_.refuse({.action = audit::Action::kNetConnect, .host = "(too many to record one by one)"},
                            decide::Reason::kDirectConnection, {});
            return {};
          },
          [&](const channel::ExecRequested& request) { return conduct_.on_exec(request); },
          [&](const channel::LabelWatched& watched) { return conduct_.on_watch(watched, std::move(stream)); },
          [&](const channel::LabelRead& read) -> Result<> {
            conduct_.on_read(read);
            return {};
          },
          [&](const channel::CommandMeasured&) -> Result<> { return fail("init answered what was not asked"); },
          [&](const channel::DnsQuery& query) -> Result<> {
            std::string reply = gateway_.answer_dns(query.bytes);
            return reply.empty() ? Result<>() : tell_init(channel::DnsReply{query.client, std::move(reply)});
          },
      },
      TRY(wire::decode<channel::FromInit>(bytes)));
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
