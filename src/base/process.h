#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/fd.h"

namespace sandboxctl {

/// How a process ended: by `signal` if that is not 0, else with `code`.
struct ExitStatus {
  int code = 0;
  int signal = 0;

  int as_shell_status() const { return signal != 0 ? 128 + signal : code; }
  std::string describe() const;  ///< "exited with status 1", "was killed by SIGKILL".
};

struct SpawnOptions {
  std::string program;  ///< A path; PATH is not searched.
  int program_fd = -1;  ///< If set, this open file is run instead, and `program` only names it in errors.
  std::vector<std::string> arguments;    ///< From argv[0] on.
  std::vector<std::string> environment;  ///< NAME=VALUE.
  std::vector<int> descriptors;          ///< The child's 0, 1, 2, ... with -1 for /dev/null. It gets no other.
  std::string directory;                 ///< Its working folder, if not ours.

  /// CLONE_NEW* flags. With CLONE_NEWUSER, the child keeps its capabilities in the new namespace across the exec.
  uint64_t namespaces = 0;
  int cgroup = -1;                   ///< A cgroup v2 folder to be born in.
  std::vector<int> cgroup_v1_tasks;  ///< `tasks` files, open for writing, to join before the exec.

  /// With CLONE_NEWNS: `program` is run through a read-only mount, so nothing can change it by way of /proc/PID/exe.
  bool mounts_program_read_only = false;
};

/// A child process, held by pidfd. It leads a session of its own, with default signal handling. Destroying the object
/// kills and reaps the child.
class Process {
 public:
  /// Returns once the program has been executed. Safe in a process with threads.
  static Result<Process> spawn(const SpawnOptions& options);

  Process(Process&&) noexcept = default;
  Process& operator=(Process&&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }

  /// Readable once the child has ended.
  int pidfd() const { return pidfd_.get(); }

  void send_signal(int signal) const;

  /// Kills the child and whatever is still in its process group. Does nothing after wait().
  void kill_group() const;

  /// Whether the child ends within `patience`.
  bool ends_within(std::chrono::milliseconds patience) const;

  /// Lets the child outlive the object, which is of no use afterwards.
  void disown() { pidfd_ = Fd(); }

  /// Waits for the end and reaps the child. Later calls give the same answer.
  ExitStatus wait();

 private:
  Process(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}

  pid_t pid_;
  Fd pidfd_;
  bool reaped_ = false;
  ExitStatus status_;
};

/// The strings as the null-terminated array that execve takes. It points into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Unblocks every signal and gives each its default action. Async-signal-safe.
void reset_signals();

}  // namespace sandboxctl
