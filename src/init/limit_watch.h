#pragma once

#include <chrono>
#include <optional>

#include "base/clock.h"
#include "channel/container_plan.h"
#include "channel/messages.h"

namespace sandboxctl::init {

/// Looks for the limits of which the kernel keeps no count: ENOSPC in the workspace, and EMFILE.
class LimitWatch {
 public:
  LimitWatch(channel::ProcessLimits limits, std::string workspace)
      : limits_(limits), workspace_(std::move(workspace)) {}

  /// How long the event loop may wait before it calls sample_if_due(). Nothing if there is no such limit.
  std::optional<std::chrono::milliseconds> interval() const;

  /// These note in `ended` each limit that is reached now.
  void sample(channel::CommandEnded& ended);
  void sample_if_due(channel::CommandEnded& ended);

 private:
  channel::ProcessLimits limits_;
  std::string workspace_;
  SystemClock clock_;
  Uptime last_sample_{};
};

}  // namespace sandboxctl::init
