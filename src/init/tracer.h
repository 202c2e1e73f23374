#pragma once

/// Tracing of every process and thread of the workload, for a kernel that has no seccomp listener. Under
/// confine::Filter::kTraced none can start untraced, and an exec with no tracer fails.

#include <csignal>
#include <functional>
#include <optional>
#include <set>

#include "base/result.h"

namespace sandboxctl::init {

/// fork(), with the child traced before it returns there, and with none of init's own ids left.
Result<pid_t> fork_traced();

class Tracer {
 public:
  /// The next event that is more than routine, as waitid would give it on Linux: a death, a stop by job control, or
  /// CLD_TRAPPED before and after an exec. After many routine ones it gives nothing, and raises SIGCHLD again.
  /// `is_held` names processes all of whose stops are wanted.
  std::optional<siginfo_t> next_event(const std::function<bool(pid_t)>& is_held);

  /// The most processes and threads that have been alive at once.
  size_t peak() const { return peak_; }

 private:
  std::set<pid_t> alive_;
  size_t peak_ = 0;
  int events_in_a_row_ = 0;
};

}  // namespace sandboxctl::init
