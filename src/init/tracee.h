#pragma once

/// A process that init holds in a ptrace stop. Each call allows for its having been killed meanwhile.

#include <sys/types.h>

#include <string>

#include "channel/messages.h"

namespace sandboxctl::init {

/// The file that the process runs, with no link in its path. Empty if that cannot be told.
std::string program_of(pid_t pid);

/// Fills in the arguments from the new program's own memory, which no thread of the old one can reach.
void read_arguments(pid_t pid, channel::ExecRequested& request);

/// For an exec that has not happened yet: the path at `address`. Another thread can still change it.
std::string read_path_argument(pid_t pid, uint64_t address);

/// Ends a program that the kernel has loaded and the policy refuses, as a shell would have: with a line on standard
/// error and status 126. The program makes no system call of its own: its first is replaced by those two.
class Refusal {
 public:
  /// The process is at its exec stop.
  Refusal(pid_t pid, std::string line);

  /// Takes it on from its next stop. `status` is waitid's si_status.
  void on_stop(int status);

 private:
  enum class Stage { kLoaded, kWriting, kWritten, kExiting };

  bool on_system_call();

  pid_t pid_;
  std::string line_;
  Stage stage_ = Stage::kLoaded;
  bool in_call_ = true;  // At first, in the exec.
};

}  // namespace sandboxctl::init
