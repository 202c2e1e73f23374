#pragma once

#include <csignal>
#include <memory>
#include <optional>

#include "base/fd.h"

namespace sandboxctl::supervisor {

/// Holds back the signals that are meant for the command, so that they can be passed on. One that the caller ignores,
/// as nohup does, stays ignored. Destroying the object lets them through again.
class Signals {
 public:
  static Result<std::unique_ptr<Signals>> hold();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  /// Readable while next() has one.
  int fd() const { return arrived_.get(); }
  std::optional<int> next() const;

 private:
  Signals(Fd arrived, const sigset_t& before) : arrived_(std::move(arrived)), before_(before) {}

  Fd arrived_;
  sigset_t before_;
};

/// Whether a terminal would send it to the whole foreground group, and not to one process.
inline bool is_for_whole_group(int signal) {
  return signal == SIGINT || signal == SIGQUIT || signal == SIGHUP || signal == SIGTSTP;
}

enum class Suspend { kThisProcess, kWholeJob };

/// Stops as Ctrl-Z would have, and returns once continued. With no shell to continue it, it returns at once.
void suspend(Suspend whom);

}  // namespace sandboxctl::supervisor
