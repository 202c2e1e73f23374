#pragma once

/// The sandboxes of one state directory, running and paused.

#include <optional>

#include "base/state.h"
#include "supervisor/description.h"

namespace sandboxctl::supervisor {

struct Enrolled {
  enum class State { kRunning, kPaused };
  State state = State::kRunning;
  Description sandbox;
  /// Why only the id is known: the supervisor is suspended, or the record cannot be read.
  std::optional<Error> trouble;
};

/// The oldest first.
Result<std::vector<Enrolled>> list_sandboxes(const StateDirectory& state);

/// The one sandbox that `word` stands for: its id or one that it had before a pause, the start of either, the name in
/// its policy, the name of its workspace, or `last` for the run that started last. With none, the errnum is ESRCH.
Result<Enrolled> find_sandbox(const StateDirectory& state, const std::string& word);

/// The same among those given.
Result<Enrolled> choose_sandbox(std::vector<Enrolled> all, const std::string& word);

}  // namespace sandboxctl::supervisor
