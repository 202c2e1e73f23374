#include "supervisor/checkpoints.h"

#include "supervisor/threads.h"

namespace sandboxctl::supervisor {

Result<> Checkpoints::start(std::chrono::seconds interval, Work work) {
  thread_ = TRY(start_thread([this, interval, work = std::move(work)] {
    std::unique_lock lock(mutex_);
    while (!woken_.wait_for(lock, interval, [this] { return stopping_.load(); })) {
      lock.unlock();
      const Result<> done = work(stopping_);
      lock.lock();
      if (!done && !stopping_ && !failure_) failure_ = done.error();
    }
  }));
  return {};
}

std::optional<Error> Checkpoints::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  woken_.notify_one();
  if (thread_.joinable()) thread_.join();
  return failure_;
}

}  // namespace sandboxctl::supervisor
