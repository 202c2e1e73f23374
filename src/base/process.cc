#include "base/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "base/file.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace sandboxctl {
namespace {

/// What the child reports if it cannot reach its exec. `action` is a literal, so the parent can read it too.
struct ChildFailure {
  const char* action;
  int errnum;
};

/// An exec drops the capabilities of a user other than root, unless they are ambient.
bool make_capabilities_ambient() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[2]{};
  if (syscall(SYS_capget, &header, sets) < 0) return false;
  for (auto& set : sets) set.inheritable = set.permitted;
  if (syscall(SYS_capset, &header, sets) < 0) return false;
  for (unsigned long capability = 0; prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0;) ++capability;
  return errno == EINVAL;  // Past the kernel's last capability.
}

/// Mounts the file over itself, in the caller's own mount namespace, and gives the new mount or -1. A mount that is
/// attached nowhere would do, but closing one waits for the kernel's grace period.
int mount_read_only(const char* path) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY};
  // The host's mounts are slaves here, since the namespace has another owner. So nothing propagates back.
  const int tree = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
  if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0) return -1;
  return move_mount(tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0 ? -1 : tree;
}

/// All that the child needs, made ready by the parent. Its descriptors lie above those that the child has to fill.
struct Child {
  const SpawnOptions& options;
  std::vector<Fd> descriptors;
  Fd program;
  Fd report;
  std::vector<char*> arguments = c_strings(options.arguments);
  std::vector<char*> environment = c_strings(options.environment);
};

/// Runs in the child, which may share the memory of a process with threads: no allocation, no locks, and no write to
/// anything but its stack and errno. Returns only on failure, with the failed action.
const char* become(const Child& child) {
  const SpawnOptions& options = child.options;
  for (const int tasks : options.cgroup_v1_tasks) {
    // "0" moves the writing thread, which unlike a move by pid takes no system-wide lock.
    if (write(tasks, "0", 1) < 0) return "join the cgroup of";
  }
  if ((options.namespaces & CLONE_NEWUSER) != 0 && !make_capabilities_ambient()) return "keep capabilities for";
  if (setsid() < 0) return "start a session for";
  if (!options.directory.empty() && chdir(options.directory.c_str()) < 0) return "enter the working folder of";
  int next = 0;
  for (const Fd& descriptor : child.descriptors) {
    if (dup2(descriptor.get(), next++) < 0) return "hand a descriptor to";
  }
  if (close_range(static_cast<unsigned>(next), ~0U, CLOSE_RANGE_CLOEXEC) < 0) return "close descriptors for";
  const int program = options.mounts_program_read_only ? mount_read_only(options.program.c_str()) : child.program.get();
  if (options.mounts_program_read_only && program < 0) return "mount";
  reset_signals();
  if (program >= 0) {
    execveat(program, "", child.arguments.data(), child.environment.data(), AT_EMPTY_PATH);
  } else {
    execve(options.program.c_str(), child.arguments.data(), child.environment.data());
  }
  return "run";
}

/// Gives the child's exit status, if it does not reach its exec.
int run_child(void* prepared) {
  const Child& child = *static_cast<const Child*>(prepared);
  const char* action = become(child);
  const ChildFailure failure{action, errno};
  [[maybe_unused]] const auto written = write(child.report.get(), &failure, sizeof failure);
  return 127;
}

/// The child borrows our memory until its exec, as in posix_spawn: a copy would cost both sides a fault for each page.
long clone_borrowing(Child& child, int& pidfd) {
  alignas(16) std::array<char, 32768> stack;
  // No handler of ours may run in the child. It unblocks the signals when it has reset them.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int flags = static_cast<int>(child.options.namespaces) | CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD;
  const int pid = clone(run_child, stack.data() + stack.size(), flags, &child, &pidfd);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);  // It leaves errno alone.
#ifdef __SANITIZE_ADDRESS__
  // The child's frames never returned, so their guards are still marked, where ours will be next.
  __asan_unpoison_memory_region(stack.data(), stack.size());
#endif
  return pid;
}

/// Container runtimes commonly filter clone3, so it is used only here, where nothing else will do.
long clone_into_cgroup(Child& child, int& pidfd) {
  clone_args request{.flags = child.options.namespaces | CLONE_PIDFD | CLONE_INTO_CGROUP,
                     .pidfd = reinterpret_cast<uintptr_t>(&pidfd),
                     .exit_signal = SIGCHLD,
                     .cgroup = static_cast<uint64_t>(child.options.cgroup)};
  const long pid = syscall(SYS_clone3, &request, sizeof request);
  if (pid == 0) _exit(run_child(&child));
  return pid;
}

}  // namespace

std::string ExitStatus::describe() const {
  if (signal == 0) return strf("exited with status {}", code);
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? strf("was killed by SIG{}", name) : strf("was killed by signal {}", signal);
}

Result<Process> Process::spawn(const SpawnOptions& options) {
  const size_t count = std::max<size_t>(options.descriptors.size(), 3);
  const auto lift = [&](int fd) { return sys_fd(fcntl(fd, F_DUPFD_CLOEXEC, count), "duplicate a descriptor"); };
  const Fd null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  constexpr uint64_t kOwnMounts = CLONE_NEWUSER | CLONE_NEWNS;
  CHECK(!options.mounts_program_read_only || (options.namespaces & kOwnMounts) == kOwnMounts);
  Child child{options};
  for (size_t i = 0; i < count; ++i) {
    const bool given = i < options.descriptors.size() && options.descriptors[i] >= 0;
    child.descriptors.push_back(TRY(lift(given ? options.descriptors[i] : null.get())));
  }
  if (options.program_fd >= 0) child.program = TRY(lift(options.program_fd));
  FdPair report = TRY(make_pipe());
  child.report = TRY(lift(report.second.get()));
  report.second.close();

  int pidfd = -1;
  const long pid = options.cgroup >= 0 ? clone_into_cgroup(child, pidfd) : clone_borrowing(child, pidfd);
  TRY(sys(pid, "make {} for {}", options.namespaces != 0 ? "namespaces" : "a process", options.program));
  Process process(static_cast<pid_t>(pid), Fd(pidfd));

  child.report.close();
  ChildFailure failure{};
  if (TRY(sys(uninterrupted([&] { return read(report.first.get(), &failure, sizeof failure); }), "read")) != 0) {
    return fail_errno(failure.errnum, strf("{} {}", failure.action, options.program));
  }
  return process;
}

Process::~Process() {
  if (!pidfd_) return;
  send_signal(SIGKILL);
  wait();
}

void Process::send_signal(int signal) const { syscall(SYS_pidfd_send_signal, pidfd_.get(), signal, nullptr, 0); }

void Process::kill_group() const {
  // Until the child is reaped, its number cannot name another group.
  if (!reaped_) kill(-pid_, SIGKILL);
}

bool Process::ends_within(std::chrono::milliseconds patience) const {
  pollfd ended{.fd = pidfd_.get(), .events = POLLIN};
  return uninterrupted([&] { return poll(&ended, 1, static_cast<int>(patience.count())); }) > 0;
}

ExitStatus Process::wait() {
  if (reaped_) return status_;
  siginfo_t info{};
  CHECK(uninterrupted([&] { return waitid(P_PIDFD, static_cast<id_t>(pidfd_.get()), &info, WEXITED); }) == 0);
  reaped_ = true;
  (info.si_code == CLD_EXITED ? status_.code : status_.signal) = info.si_status;
  return status_;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void reset_signals() {
  const struct sigaction by_default{};
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &by_default, nullptr);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace sandboxctl
