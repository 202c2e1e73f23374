#pragma once

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/fd.h"

namespace sandboxctl::tasks {

/// A timer for a Poller to watch.
class Timer {
 public:
  static Result<Timer> make() {
    return Timer(TRY(sys_fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "make a timer")));
  }

  /// Readable from the time that was set until has_fired() or set() is called.
  int fd() const { return fd_.get(); }

  void set(std::chrono::milliseconds from_now) const {
    const int64_t count = std::max<int64_t>(from_now.count(), 1);
    const itimerspec when{.it_value = {count / 1000, count % 1000 * 1'000'000}};
    CHECK(timerfd_settime(fd(), 0, &when, nullptr) == 0);
  }

  bool has_fired() const {
    uint64_t times = 0;
    return read(fd(), &times, sizeof times) > 0;
  }

 private:
  explicit Timer(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

}  // namespace sandboxctl::tasks
