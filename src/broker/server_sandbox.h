#pragma once

#include "broker/server_messages.h"
#include "broker/server_pipes.h"
#include "broker/workload.h"
#include "channel/channel.h"
#include "jsonrpc/lines.h"

namespace sandboxctl::broker {

/// One process of a local MCP server, from the broker's end of its sandbox's channel. Whatever goes wrong here, a
/// broken channel included, ends this sandbox and nothing else.
class ServerSandbox {
 public:
  /// How long a server has to exit once its input is closed, and then init to say that all is dead.
  static constexpr std::chrono::milliseconds kGrace{500};
  static constexpr std::chrono::seconds kPatienceToDie{5};

  struct Parts {
    http::Loop& loop;
    decide::Decider& decider;
    gateway::Gateway& gateway;
    channel::Transfer transfer;
    ErrorTail& errors;
    /// Is given the server's build, before it starts.
    std::function<void(const std::vector<channel::MeasuredFile>&)> on_measured;
    /// Is called once, last of all, with the fault if the end was not asked for. It must not destroy this.
    std::function<void(const mcp::Fault*)> on_over;
  };

  ServerSandbox(Parts parts, Fd channel_socket, mcp::Receiver& receiver);

  /// Takes the supervisor's answer.
  void start(SandboxLaunched launched);

  void send(std::string line) { input_.write(std::move(line)); }
  size_t unsent() const { return input_.unsent(); }

  /// Ends the server. The receiver hears nothing more.
  void release();
  bool is_released() const { return receiver_ == nullptr; }

  /// Ends it without waiting for it to exit.
  void kill();

  /// Waits for it no longer.
  void give_up() { lose(fail("it did not end in time")); }

  void poll_reads() { conduct_.poll_reads(); }
  bool was_launched() const { return channel_ != nullptr; }
  bool is_over() const { return over_; }

 private:
  Result<> hear_init(std::string_view bytes, Fd stream);
  Result<> on_measured(const channel::CommandMeasured& measured);
  Result<> on_event(const channel::CommandEvent& event, Fd stream);
  Result<> tell_init(const channel::ToInit& message);
  void hear_output(std::string_view bytes);
  void fail_with(mcp::Fault fault);
  void lose(const Result<>& result);
  void conclude_if_drained();
  void conclude();

  Parts parts_;
  Fd socket_;
  mcp::Receiver* receiver_;
  Conduct conduct_;
  std::unique_ptr<channel::Channel> channel_;
  http::Loop::Watch watch_;
  http::Loop::Timer timer_;
  std::optional<channel::StartCommand> command_;  // Until it is sent.
  ServerInput input_;
  ServerOutput output_;
  ServerOutput errors_;
  jsonrpc::Lines lines_;
  std::optional<mcp::Fault> fault_;
  bool started_ = false;
  bool killed_ = false;
  bool ended_ = false;
  bool over_ = false;
};

}  // namespace sandboxctl::broker
