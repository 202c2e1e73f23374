#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/link.h"
#include "base/poller.h"
#include "supervisor/broker_process.h"
#include "supervisor/control_messages.h"
#include "supervisor/outcome.h"

namespace sandboxctl::supervisor {

/// What joins a run to the command that started it, and outlives the run.
struct Attendance {
  /// For the record, if the run is paused: the flags to repeat, and the paused runs that this one continues.
  std::vector<std::string> flags;
  std::vector<std::string> former_ids;

  /// If set, the run takes this broker, which has been loading while the policy was read.
  std::optional<BrokerProcess> broker;

  /// Called once the command has been loaded. An error ends the run.
  std::function<Result<>(const std::string& run)> on_started;

  /// If set, a connection to a tasks::Client whose commands are judged. The run takes it, and ends when it closes.
  Fd guest;

  /// A sandbox in which nothing has run, and whose wall time has not begun.
  struct Built {
    std::string run;
    int workspace_folder;
  };

  /// If set, the run goes on only when this returns, and `ps` does not show it until then. An error ends it.
  std::function<Result<>(const Built&)> on_built;

  /// What a server may do with its run, from the handlers that it gives to `poller`.
  struct Controls {
    Poller& poller;
    std::function<Result<>(Fd)> add_guest;  ///< As `guest`, but the run outlasts the connection.
    std::function<Result<>()> drop_guests;
    std::function<Result<>(const std::string& name)> keep_workspace;
    std::function<Result<>()> end;
  };

  /// Called after on_started.
  std::function<Result<>(Controls)> on_serving;

  /// The run fills these in: whether `pause` or `kill` ended it, and who waits to hear how it went.
  enum class Ending { kUnasked, kKilled, kPaused };
  Ending ending = Ending::kUnasked;
  std::vector<Link> waiting;
  Ended answer;

  void note_outcome(const Outcome& outcome);

  /// Call it last, when all of the run is gone and its workspace is free.
  void answer_waiting();
};

}  // namespace sandboxctl::supervisor
