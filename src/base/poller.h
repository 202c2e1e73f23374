#pragma once

#include <sys/epoll.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/fd.h"

namespace sandboxctl {

/// A small event loop. Pollers nest: fd() is readable while one has work.
class Poller {
 public:
  /// Gets the EPOLL* events that occurred. It may be called when there is nothing to do after all.
  using Handler = std::function<Result<>(uint32_t events)>;

  static Result<Poller> make();
  int fd() const { return epoll_.get(); }

  /// The descriptor is borrowed: forget() it before closing it. A handler may watch and forget, itself included.
  Result<> watch(int fd, uint32_t events, Handler handler);
  Result<> change(int fd, uint32_t events);
  void forget(int fd);

  /// Waits at most `patience`, if one is given, and calls the handlers that are due. Stops at the first that fails.
  Result<> dispatch(std::optional<std::chrono::milliseconds> patience = std::nullopt);

 private:
  explicit Poller(Fd epoll) : epoll_(std::move(epoll)) {}

  Fd epoll_;
  std::map<int, std::shared_ptr<Handler>> handlers_;
};

}  // namespace sandboxctl
