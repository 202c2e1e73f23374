#pragma once

#include <functional>
#include <map>
#include <optional>

#include "channel/messages.h"
#include "confine/listed_programs.h"
#include "init/admissions.h"
#include "init/tracee.h"
#include "init/tracer.h"

struct seccomp_notif;

namespace sandboxctl::init {

/// Holds every exec of the workload until the host has judged it.
///
/// A seccomp notification alone shows memory that another thread can still change. So on the notification init seizes
/// the caller and lets the exec go ahead, and the host judges at PTRACE_EVENT_EXEC: the kernel has then loaded the file
/// and copied the arguments, every other thread is dead, and no instruction of the program has run. If the exec fails,
/// an interrupt that was made pending stops the caller, and init lets go.
///
/// gVisor has no listeners. There init traces every process for all its life, and the stop before an exec takes the
/// place of the notification.
class ExecGate {
 public:
  using Ask = std::function<Result<>(channel::ExecRequested)>;

  /// `listener` is from confine::gate_execs(), or empty if all are started by fork_traced().
  /// `admissions` outlives the gate.
  ExecGate(Fd listener, confine::ListedPrograms listed, Admissions& admissions, Ask ask)
      : listener_(std::move(listener)), listed_(std::move(listed)), admissions_(admissions), ask_(std::move(ask)) {}

  /// Readable when a process waits; then call on_notification().
  int fd() const { return listener_.get(); }
  Result<> on_notification();

  /// Collects the next stop or death of a child or tracee, if there is one.
  std::optional<siginfo_t> next_child_event();

  /// Where all are traced: the most processes and threads that have been alive at once.
  size_t most_traced() const { return tracer_.peak(); }

  /// For each ptrace stop and each death among those. `status` is its si_status.
  Result<> on_stop(pid_t pid, int status);
  void on_death(pid_t pid);

  void on_verdict(const channel::ExecVerdict& verdict);

 private:
  struct Waiting {
    uint64_t id;
    std::optional<uint64_t> notification;  // Set for a caller that could not be traced.
  };

  Result<> ask_untraced(const seccomp_notif& notification);
  Result<> ask(channel::ExecRequested request, std::optional<uint64_t> notification);
  void release(pid_t pid) const;
  void answer(uint64_t notification, int errnum) const;

  Fd listener_;
  confine::ListedPrograms listed_;
  Admissions& admissions_;
  Ask ask_;
  uint64_t last_id_ = 0;
  std::map<pid_t, Waiting> waiting_;
  std::map<pid_t, Refusal> refused_;
  Tracer tracer_;
  std::set<pid_t> starting_;  // Those whose exec under way is an admitted command's.
};

}  // namespace sandboxctl::init
