#include "init/exec_gate.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::init {

Result<> ExecGate::on_notification() {
  seccomp_notif notification{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0) return {};  // The caller has gone.
  const auto caller = static_cast<pid_t>(notification.pid);
  if (admissions_.is_starting(caller)) {
    answer(notification.id, 0);
    return {};
  }
  admissions_.before_exec(caller);

  // The caller's wait ends only for SIGKILL, so the interrupt takes effect after the exec and not before it.
  constexpr unsigned long kOptions = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, caller, nullptr, kOptions) < 0) return ask_untraced(notification);
  answer(notification.id, ptrace(PTRACE_INTERRUPT, caller, nullptr, nullptr) == 0 ? 0 : EPERM);
  return {};
}

// Usually a debugger has the caller. The host allows such an exec only if nothing in the policy turns on what it is.
Result<> ExecGate::ask_untraced(const seccomp_notif& notification) {
  const auto caller = static_cast<pid_t>(notification.pid);
  const std::string path =
      read_path_argument(caller, notification.data.args[notification.data.nr == SYS_execve ? 0 : 1]);
  // A search of PATH tries many files that are not there.
  if (path.starts_with('/') && !path.starts_with("/proc/") && !path.starts_with("/dev/") &&
      access(path.c_str(), F_OK) < 0 && errno == ENOENT) {
    answer(notification.id, ENOENT);
    return {};
  }
  admissions_.remove(caller);
  return ask({.pid = caller, .program = path, .arguments_cut = true}, notification.id);
}

std::optional<siginfo_t> ExecGate::next_child_event() {
  if (!listener_) return tracer_.next_event([this](pid_t pid) { return refused_.contains(pid); });
  siginfo_t child{};
  if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | __WALL) < 0 || child.si_pid == 0) return std::nullopt;
  return child;
}

void ExecGate::release(pid_t pid) const { ptrace(listener_ ? PTRACE_DETACH : PTRACE_CONT, pid, nullptr, nullptr); }

Result<> ExecGate::on_stop(pid_t pid, int status) {
  if (const auto refusal = refused_.find(pid); refusal != refused_.end()) {
    refusal->second.on_stop(status);
    return {};
  }
  const int event = status >> 8;
  if (event == PTRACE_EVENT_SECCOMP) {
    if (admissions_.is_starting(pid)) {
      starting_.insert(pid);
    } else {
      admissions_.before_exec(pid);
    }
    release(pid);
    return {};
  }
  if (event == PTRACE_EVENT_EXEC && starting_.erase(pid) != 0) {
    release(pid);
    return {};
  }
  if (event != PTRACE_EVENT_EXEC) {
    // The exec failed. With no event, this is a signal on its way to the process.
    ptrace(PTRACE_DETACH, pid, nullptr, static_cast<unsigned long>(event == 0 ? status : 0));
    return {};
  }
  channel::ExecRequested request{.pid = pid, .program = program_of(pid), .verified = true};
  read_arguments(pid, request);
  request.listed_as = listed_.entries_covering(request.program);
  // The kernel names a process after the script, not after its interpreter.
  request.runs_script_for_env = confine::is_env(request.program) &&
                                read_file(AT_FDCWD, strf("/proc/{}/comm", pid), 64).value_or("env\n") != "env\n";
  request.is_operators = admissions_.take(pid);
  return ask(std::move(request), std::nullopt);
}

Result<> ExecGate::ask(channel::ExecRequested request, std::optional<uint64_t> notification) {
  request.id = ++last_id_;
  waiting_[request.pid] = {request.id, notification};
  return ask_(std::move(request));
}

void ExecGate::on_death(pid_t pid) {
  waiting_.erase(pid);
  refused_.erase(pid);
  starting_.erase(pid);
}

void ExecGate::on_verdict(const channel::ExecVerdict& verdict) {
  const auto found = waiting_.find(verdict.pid);
  if (found == waiting_.end() || found->second.id != verdict.id) return;  // It died, and its number may be another's.
  const auto notification = found->second.notification;
  waiting_.erase(found);
  if (notification) {
    answer(*notification, verdict.refusal ? EPERM : 0);
  } else if (verdict.refusal) {
    refused_.try_emplace(verdict.pid, verdict.pid, *verdict.refusal);
  } else {
    release(verdict.pid);
  }
}

// It fails only if the caller has gone.
void ExecGate::answer(uint64_t notification, int errnum) const {
  seccomp_notif_resp response{.id = notification, .error = -errnum};
  if (errnum == 0) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace sandboxctl::init
