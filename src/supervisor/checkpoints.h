#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/result.h"

namespace sandboxctl::supervisor {

/// Does one piece of work at intervals, on a thread of its own, until it is stopped.
class Checkpoints {
 public:
  /// `work` should give up once `stopping` is set.
  using Work = std::function<Result<>(const std::atomic<bool>& stopping)>;

  Checkpoints() = default;
  Checkpoints(const Checkpoints&) = delete;
  Checkpoints& operator=(const Checkpoints&) = delete;
  ~Checkpoints() { stop(); }

  Result<> start(std::chrono::seconds interval, Work work);
  bool has_started() const { return thread_.joinable(); }

  /// Waits for the work in progress. Gives the first failure, if there was one.
  std::optional<Error> stop();

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<bool> stopping_ = false;
  std::optional<Error> failure_;
  std::thread thread_;
};

}  // namespace sandboxctl::supervisor
