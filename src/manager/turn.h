#pragma once

#include <optional>

#include "base/clock.h"

namespace sandboxctl::manager {

/// Bounds one kind of work on the manager's thread. A replica waits for the cluster at each change of a record, and
/// renews its lease only between turns, so a long run of changes would have it fence itself.
class Turn {
 public:
  /// `clock` outlives it.
  explicit Turn(const Clock& clock) : clock_(clock) {}

  /// Whether another step may begin. The time counts from the first call, so each turn has at least one step.
  bool has_time() {
    const Uptime now = clock_.uptime();
    if (!began_) began_ = now;
    return now - *began_ < kLongest;
  }

  void start_again() { began_.reset(); }

 private:
  static constexpr std::chrono::milliseconds kLongest{200};

  const Clock& clock_;
  std::optional<Uptime> began_;
};

}  // namespace sandboxctl::manager
