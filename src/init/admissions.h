#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

namespace sandboxctl::init {

/// The operator's own commands, which the host has admitted and recorded, so that the exec gate lets them start as
/// typed. If such a command is `env`, or a script for it, what that starts is meant.
class Admissions {
 public:
  /// `is_starting` says whether the process still runs init's code. Remove the entry when the process has ended.
  void add(pid_t pid, std::function<bool()> is_starting) { open_[pid] = std::move(is_starting); }
  void remove(pid_t pid) { open_.erase(pid); }

  /// Whether an exec by this process is the start of an admitted command, and needs no verdict.
  bool is_starting(pid_t pid) const;

  /// Call it before any other exec. It ends the process's admission, unless the process is `env`.
  void before_exec(pid_t pid);

  /// Whether the program that this process has just loaded is the operator's. It ends the admission.
  bool take(pid_t pid) { return open_.erase(pid) != 0; }

 private:
  std::map<pid_t, std::function<bool()>> open_;
};

}  // namespace sandboxctl::init
