#include "broker/server_sandbox.h"

namespace sandboxctl::broker {
namespace {

mcp::Fault cannot_start(const Error& error) {
  return {decide::Reason::kUpstreamUnreachable, strf("the server could not be started: {}{}{}", error.message,
                                                     error.remedy.empty() ? "" : "; ", error.remedy)};
}

mcp::Fault fault_for_end(const channel::CommandEnded& ended) {
  if (ended.set_up_error) return cannot_start(*ended.set_up_error);
  if (ended.exec_errnum != 0) return cannot_start(fail_errno(ended.exec_errnum, "run its command").error());
  return {decide::Reason::kUpstreamClosed, "the server " + ended.status.describe()};
}

}  // namespace

ServerSandbox::ServerSandbox(Parts parts, Fd channel_socket, mcp::Receiver& receiver)
    : parts_(std::move(parts)),
      socket_(std::move(channel_socket)),
      receiver_(&receiver),
      conduct_(parts_.loop, parts_.decider, std::bind_front(&ServerSandbox::tell_init, this),
               std::bind_front(&ServerSandbox::lose, this)) {}

void ServerSandbox::start(SandboxLaunched launched) {
  if (channel_ || over_) return;
  const auto opened = [&]() -> Result<> {
    if (const auto* error = std::get_if<Error>(&launched.outcome)) return Failure(*error);
    channel_ = TRY(channel::Channel::open(std::move(socket_), channel::Side::kHost, parts_.transfer,
                                          std::bind_front(&ServerSandbox::hear_init, this)));
    if (is_released()) return fail("it is no longer wanted");
    watch_ = parts_.loop.watch(channel_->fd(), [this] { lose(channel_->service()); });
    command_ = std::get<channel::StartCommand>(std::move(launched.outcome));
    return tell_init(channel::MeasureCommand{command_->arguments, command_->environment, command_->directory});
  }();
  if (opened) return;
  fault_ = cannot_start(opened.error());
  conclude();
}

Result<> ServerSandbox::tell_init(const channel::ToInit& message) { return channel_->send(wire::encode(message)); }

Result<> ServerSandbox::hear_init(std::string_view bytes, Fd stream) {
  if (over_) return {};
  const auto message = TRY(wire::decode<channel::FromInit>(bytes));
  if (const auto* event = std::get_if<channel::CommandEvent>(&message)) return on_event(*event, std::move(stream));
  if (const auto* measured = std::get_if<channel::CommandMeasured>(&message); measured != nullptr && command_) {
    return on_measured(*measured);
  }
  return hear_workload({parts_.decider, parts_.gateway, conduct_}, message, std::move(stream));
}

Result<> ServerSandbox::on_measured(const channel::CommandMeasured& measured) {
  const channel::StartCommand command = *std::exchange(command_, std::nullopt);
  if (const auto* error = std::get_if<Error>(&measured.outcome)) {
    fault_ = cannot_start(*error);
  } else if (!is_released()) {
    // The policy names the command, so it is admitted as the operator's is, once that is on record.
    const auto admitted = parts_.decider.process_exec(
        {.program = command.arguments[0], .arguments = command.arguments, .is_operators = true});
    if (!admitted) fault_ = mcp::Fault{admitted.error().reason, "the server's start could not be put on record"};
  }
  if (fault_ || is_released()) {
    conclude();
    return {};
  }
  parts_.on_measured(std::get<std::vector<channel::MeasuredFile>>(measured.outcome));
  started_ = true;
  return tell_init(command);
}

Result<> ServerSandbox::on_event(const channel::CommandEvent& event, Fd stream) {
  using Kind = channel::StandardStream::Kind;
  if (const auto* standard = std::get_if<channel::StandardStream>(&event)) {
    if (!is_pipe_or_socket(stream)) return fail("a standard stream was lost on its way out of the sandbox");
    if (standard->kind == Kind::kInput)
      input_.attach(parts_.loop, std::move(stream));
    else if (standard->kind == Kind::kOutput)
      output_.attach(parts_.loop, std::move(stream), std::bind_front(&ServerSandbox::hear_output, this));
    else
      errors_.attach(parts_.loop, std::move(stream), [this](std::string_view bytes) {
        parts_.errors.add(bytes);
        conclude_if_drained();
      });
  } else if (const auto* end = std::get_if<channel::CommandEnded>(&event); end != nullptr && !ended_) {
    ended_ = true;
    if (!fault_) fault_ = fault_for_end(*end);
    timer_ = parts_.loop.after(kPatienceToDie, [this] { conclude(); });
    conclude_if_drained();
  }
  return {};
}

void ServerSandbox::hear_output(std::string_view bytes) {
  if (bytes.empty()) {
    // Usually it has exited, and how is still to be told.
    if (!ended_ && !killed_ && !is_released()) {
      timer_ = parts_.loop.after(
          kGrace, [this] { fail_with({decide::Reason::kUpstreamClosed, "the server closed its output"}); });
    }
    return conclude_if_drained();
  }
  while (receiver_ != nullptr && !killed_) {
    const auto line = lines_.next(bytes);
    if (!line) return;
    if (line->too_long) {
      return fail_with({decide::Reason::kUpstreamProtocol,
                        strf("the server sent a message over {} MiB", jsonrpc::kMaxMessageBytes >> 20)});
    }
    receiver_->on_message(line->text, 0);
  }
}

void ServerSandbox::fail_with(mcp::Fault fault) {
  fault_ = std::move(fault);
  kill();
}

void ServerSandbox::release() {
  receiver_ = nullptr;
  input_.close();
  if (started_ && !ended_ && !killed_ && !over_) timer_ = parts_.loop.after(kGrace, [this] { kill(); });
}

void ServerSandbox::kill() {
  if (!started_ || over_ || std::exchange(killed_, true) || ended_) return;
  const bool told = tell_init(channel::KillEverything{}).has_value();
  timer_ = parts_.loop.after(told ? kPatienceToDie : std::chrono::seconds(0),
                             [this] { lose(fail("init does not answer")); });
}

void ServerSandbox::lose(const Result<>& result) {
  if (result || over_) return;
  // Where init reports reads itself, the last ones may have gone with it.
  if (started_ && !ended_ && parts_.transfer == channel::Transfer::kRelay) parts_.decider.note_lost_reads();
  if (!fault_) {
    fault_ = mcp::Fault{decide::Reason::kUpstreamClosed,
                        result.error().errnum == EPIPE ? "the server's sandbox was killed, perhaps for want of memory"
                                                       : "the server's sandbox failed: " + result.error().message};
  }
  conclude();
}

void ServerSandbox::conclude_if_drained() {
  if (ended_ && !output_.is_open() && !errors_.is_open()) conclude();
}

void ServerSandbox::conclude() {
  if (std::exchange(over_, true)) return;
  // For the last time: when the sandbox's mounts go, its watches take that for lost events.
  conduct_.stop_watching();
  watch_ = {};
  timer_ = {};
  input_.close();
  output_.close();
  errors_.close();
  CHECK(fault_ || is_released());
  mcp::Receiver* receiver = std::exchange(receiver_, nullptr);
  parts_.on_over(receiver != nullptr ? &*fault_ : nullptr);
  if (receiver != nullptr) receiver->on_closed(*fault_);
}

}  // namespace sandboxctl::broker
