#pragma once

#include "audit/run_log.h"
#include "base/poller.h"
#include "credentials/issuer.h"
#include "supervisor/approval_desk.h"
#include "supervisor/broker_process.h"
#include "supervisor/control.h"
#include "supervisor/mcp_servers.h"
#include "supervisor/ports.h"
#include "supervisor/reception.h"
#include "supervisor/reload.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "supervisor/terminal.h"
#include "supervisor/threads.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

/// What the monitor saw. With neither an end nor `timed_out`, the broker has stopped.
struct Watched {
  std::optional<channel::CommandEnded> ended;
  bool timed_out = false;
  int output_errnum = 0;  ///< Not 0 if some of the command's output could not be written.
};

/// The supervisor's event loop while the command runs. It answers the broker, passes signals and window sizes on, and
/// keeps the wall time. It parses nothing that a sandbox or an upstream wrote.
class Monitor {
 public:
  /// All outlive the Monitor.
  struct Parts {
    tiers::Sandbox& sandbox;
    BrokerProcess& broker;
    audit::RunLog& log;
    const credentials::Issuer& issuer;
    Jobs& jobs;
    Streams& streams;
    Ports& ports;
    const Signals& signals;
    Terminal* terminal;  ///< Null if the command gets pipes.
    const Clock& clock;
    ControlSocket& control;
    ApprovalDesk& approvals;
    Reloader& reloader;
    McpServers& servers;
    Reception& reception;
  };

  /// Starts the command, and returns when it has ended and its output has been passed on.
  static Result<Watched> watch(Parts parts, channel::StartCommand command, std::optional<uint64_t> wall_time_seconds);

 private:
  Monitor(Parts parts, Poller poller) : parts_(parts), poller_(std::move(poller)) {}

  Result<> start(channel::StartCommand command);
  Result<> step();
  bool finished() const;
  Result<> drain_ports();
  Result<> tell_broker(const broker::ToBroker& message);
  Result<> flush();

  Result<> hear_broker();
  Result<> hear_command(const channel::CommandEvent& event, Fd stream);
  Result<> issue_lease(const credentials::LeaseRequest& request);
  Result<> sync_log();

  Result<> hear_operator(const ControlRequest& request, const ucred& peer, ControlSocket::Reply reply);

  Result<> pass_signals();
  Result<> pause(Suspend whom);

  Parts parts_;
  Poller poller_;
  Watched watched_;
  std::optional<Uptime> deadline_;
  bool broker_gone_ = false;
  bool abandoned_ = false;
  bool outputs_cut_off_ = false;
  bool syncing_ = false;
  bool awaiting_room_ = false;
};

}  // namespace sandboxctl::supervisor
