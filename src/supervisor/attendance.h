#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/link.h"
#include "supervisor/control_messages.h"
#include "supervisor/outcome.h"

namespace sandboxctl::supervisor {

/// What joins a run to the command that started it, and outlives the run.
struct Attendance {
  /// For the record, if the run is paused: the flags to repeat, and the paused runs that this one continues.
  std::vector<std::string> flags;
  std::vector<std::string> former_ids;

  /// Called once the command has been loaded. An error ends the run.
  std::function<Result<>(const std::string& run)> on_started;

  /// If set, a connection to a tasks::Client whose commands are judged. The run takes it, and ends when it closes.
  Fd guest;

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
