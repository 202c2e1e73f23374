#pragma once

/// The system-call filters, as data. filters_main.cc compiles them; seccomp.h applies them.
///
/// In an allow-list, a call that is not listed answers ENOSYS, which makes C libraries fall back to an older one. That
/// covers clone3 and openat2 (their arguments are in memory, where a filter cannot look), io_uring, and whatever a
/// later kernel adds. A call made in another architecture's convention kills the process.

#include <fcntl.h>
#include <linux/membarrier.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <vector>

namespace sandboxctl::confine::rules {

struct Rule {
  const char* calls;               ///< Names, separated by spaces. One that this architecture lacks is passed over.
  std::vector<scmp_arg_cmp> when;  ///< All of these must hold.
  int errnum = EPERM;              ///< In a list of refusals, the answer.
};

inline scmp_arg_cmp is(unsigned argument, scmp_datum_t value) { return {argument, SCMP_CMP_EQ, value, 0}; }
inline scmp_arg_cmp is_not(unsigned argument, scmp_datum_t value) { return {argument, SCMP_CMP_NE, value, 0}; }
inline scmp_arg_cmp above(unsigned argument, scmp_datum_t value) { return {argument, SCMP_CMP_GT, value, 0}; }
inline scmp_arg_cmp masked(unsigned argument, scmp_datum_t mask, scmp_datum_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}
inline scmp_arg_cmp has(unsigned argument, scmp_datum_t bits) { return masked(argument, bits, bits); }
inline scmp_arg_cmp lacks(unsigned argument, scmp_datum_t bits) { return masked(argument, bits, 0); }
/// For a refusal: the kernel ignores the upper half of an `int` argument, so the filter must too.
inline scmp_arg_cmp int_is(unsigned argument, scmp_datum_t value) { return masked(argument, 0xffffffff, value); }

inline constexpr scmp_datum_t kNewNamespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/// What init and the workload may call.
inline std::vector<Rule> sandbox_allowed() {
  std::vector<Rule> rules = {
      // Every program: descriptors.
      {"read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2 dup3 "
       "fcntl flock ioctl pipe pipe2 sendfile splice tee copy_file_range fadvise64 readahead fallocate ftruncate "
       "fsync fdatasync sync_file_range syncfs sync"},
      // Every program: files by name. Mounts and Landlock decide which.
      {"open openat creat access faccessat faccessat2 stat fstat lstat newfstatat statx statfs fstatfs getdents "
       "getdents64 getcwd chdir fchdir readlink readlinkat mkdir mkdirat rmdir mknod mknodat link linkat symlink "
       "symlinkat unlink unlinkat rename renameat renameat2 truncate chmod fchmod fchmodat chown fchown lchown "
       "fchownat umask utime utimes futimesat utimensat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
       "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"},
      // Allocators, JITs, and the NUMA queries of the JVM and OpenBLAS.
      {"brk mmap munmap mremap mprotect msync madvise mincore mlock mlock2 munlock mlockall munlockall membarrier "
       "memfd_create pkey_alloc pkey_free pkey_mprotect get_mempolicy set_mempolicy mbind"},
      // Processes and threads.
      {"fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp setpgid getsid "
       "setsid set_tid_address set_robust_list rseq futex futex_waitv arch_prctl prctl pidfd_open getrlimit setrlimit "
       "prlimit64 getrusage times getpriority setpriority ioprio_get ioprio_set getcpu sched_yield sched_getaffinity "
       "sched_setaffinity sched_getattr sched_setattr sched_getparam sched_setparam sched_getscheduler "
       "sched_setscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval"},
      {"clone unshare", {lacks(0, kNewNamespaces)}},
      // Shells and package tools set the identity that they already have; no other is mapped.
      {"getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid "
       "setresgid setfsuid setfsgid setgroups capget capset"},
      // Signals.
      {"rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo "
       "rt_tgsigqueueinfo sigaltstack signalfd signalfd4 kill tkill tgkill pidfd_send_signal pause restart_syscall"},
      // Time, and facts about the system.
      {"clock_gettime clock_getres clock_nanosleep gettimeofday time nanosleep alarm getitimer setitimer timer_create "
       "timer_delete timer_gettime timer_settime timer_getoverrun timerfd_create timerfd_gettime timerfd_settime "
       "uname sysinfo getrandom"},
      // Event loops, file watchers, and the asynchronous I/O of databases.
      {"poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd "
       "eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup io_destroy io_submit "
       "io_cancel io_getevents"},
      // Python's multiprocessing and PostgreSQL, in an IPC namespace of their own.
      {"shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink "
       "mq_timedsend mq_timedreceive mq_notify mq_getsetattr"},
      // Sockets, in a network namespace of their own. Not vsock, which no namespace separates, and not packet sockets.
      {"bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg "
       "sendmmsg recvfrom recvmsg recvmmsg"},
      {"socket socketpair", {is(0, AF_UNIX)}},
      {"socket", {is(0, AF_NETLINK), is(2, NETLINK_ROUTE)}},  // getaddrinfo and getifaddrs.
      // Debuggers and sanitizers. They reach only the workload: init is not dumpable, and outside its Landlock domain.
      {"ptrace process_vm_readv process_vm_writev"},
      // Programs that confine themselves further.
      {"seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self"},
  };
  for (const scmp_datum_t family : {scmp_datum_t{AF_INET}, scmp_datum_t{AF_INET6}}) {
    for (const int protocol : {int{IPPROTO_IP}, int{IPPROTO_TCP}, int{IPPROTO_UDP}}) {
      rules.push_back({"socket", {is(0, family), is(2, static_cast<scmp_datum_t>(protocol))}});
    }
  }
  // Debuggers ask for the persona, and turn address randomisation off.
  for (const scmp_datum_t persona : {0UL, scmp_datum_t{ADDR_NO_RANDOMIZE}, 0xffffffffUL, ~0UL}) {
    rules.push_back({"personality", {is(0, persona)}});
  }
  return rules;
}

/// What the allow-list is too coarse to refuse, and better answers than ENOSYS for some of what it does refuse.
inline std::vector<Rule> sandbox_refused() {
  std::vector<Rule> rules = {
      // Typing into a terminal, and loading a line discipline's kernel module.
      {"ioctl", {int_is(1, TIOCSTI)}},
      {"ioctl", {int_is(1, TIOCLINUX)}},
      {"ioctl", {int_is(1, TIOCSETD)}},
      // Init has the workload's user id, which is all that these ask for.
      {"kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open sched_setaffinity sched_setattr sched_setparam "
       "sched_setscheduler",
       {int_is(0, 1)}},
      {"prlimit64", {int_is(0, 1), is_not(2, 0)}},
      // What a program expects to hear when it lacks a privilege.
      {"mount umount2 pivot_root chroot setns bpf perf_event_open userfaultfd keyctl add_key request_key init_module "
       "finit_module delete_module kexec_load reboot swapon swapoff sethostname setdomainname settimeofday "
       "clock_settime acct syslog open_by_handle_at"},
      {"socket", {above(0, AF_NETLINK)}, EAFNOSUPPORT},
      {"socket", {is(0, AF_NETLINK), is_not(2, NETLINK_ROUTE)}, EPROTONOSUPPORT},
      {"socket", {is(0, AF_INET), above(2, IPPROTO_UDP)}, EPROTONOSUPPORT},
      {"socket", {is(0, AF_INET6), above(2, IPPROTO_UDP)}, EPROTONOSUPPORT},
  };
  for (scmp_datum_t bit = 1; bit <= kNewNamespaces; bit <<= 1) {
    if ((kNewNamespaces & bit) != 0) rules.push_back({"clone unshare", {has(0, bit)}});
  }
  return rules;
}

/// What waits for init's exec gate.
inline std::vector<Rule> gated() { return {{"execve execveat"}}; }

/// Where the gate rests on init tracing every process. A child given to init could also choose the signal that its end
/// sends there.
inline std::vector<Rule> untraced_refused() {
  return {{"clone", {has(0, CLONE_UNTRACED)}}, {"clone", {masked(0, CLONE_PARENT | CLONE_THREAD, CLONE_PARENT)}}};
}

/// For a sandbox with a writable grant. Its files there belong to the operator, who may be root, and `nosuid` on our
/// mounts does not bind the host's own.
inline std::vector<Rule> set_id_refused() {
  std::vector<Rule> rules;
  for (const scmp_datum_t bit : {scmp_datum_t{S_ISUID}, scmp_datum_t{S_ISGID}}) {
    rules.push_back({"chmod fchmod creat mknod", {has(1, bit)}});
    rules.push_back({"fchmodat mknodat", {has(2, bit)}});
    for (const scmp_datum_t creates : {scmp_datum_t{O_CREAT}, scmp_datum_t{O_TMPFILE & ~O_DIRECTORY}}) {
      rules.push_back({"open", {has(1, creates), has(2, bit)}});
      rules.push_back({"openat", {has(2, creates), has(3, bit)}});
    }
  }
  return rules;
}

/// Each of runsc's processes registers for a memory barrier that only its KVM platform uses, and does without if it
/// cannot. Registering waits for the kernel's grace period, about 12 ms, three times in a row.
inline std::vector<Rule> runsc_refused() {
  return {{"membarrier", {int_is(0, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)}}};
}

/// What the broker may call. It starts no process or thread, signals nobody, and changes nothing about a file but the
/// content of one that it was handed.
inline std::vector<Rule> broker_allowed() {
  std::vector<Rule> rules = {
      // The audit log, the channel, and connections.
      {"read write readv writev pread64 lseek close fcntl"},
      {"connect shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg recvfrom recvmsg"},
      {"ioctl", {is(1, FIONBIO)}},
      {"ioctl", {is(1, FIONREAD)}},
      // Relayed streams. A connected pair cannot be pointed at another socket, as any other Unix socket could.
      {"socketpair", {is(0, AF_UNIX), masked(1, 0xf, SOCK_STREAM)}},
      // Trust roots and the resolver's configuration. Landlock decides which files.
      {"openat", {lacks(2, O_ACCMODE | O_CREAT | O_TRUNC)}},
      {"stat fstat newfstatat getdents64"},
      // The event loop.
      {"poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 timerfd_create timerfd_settime"},
      // The C and C++ libraries, OpenSSL and c-ares.
      {"brk munmap mremap madvise futex getrandom getpid gettid getuid geteuid getgid getegid uname sysinfo "
       "clock_gettime gettimeofday time rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall exit exit_group"},
      {"mmap mprotect", {lacks(2, PROT_EXEC)}},
  };
  for (const scmp_datum_t family : {scmp_datum_t{AF_INET}, scmp_datum_t{AF_INET6}}) {
    for (const int protocol : {int{IPPROTO_IP}, int{IPPROTO_TCP}, int{IPPROTO_UDP}}) {
      rules.push_back({"socket", {is(0, family), is(2, static_cast<scmp_datum_t>(protocol))}});
    }
  }
  return rules;
}

/// What the helper that shows files to a microVM may call. It makes no socket and no process, and its mounts and
/// Landlock decide which files.
inline std::vector<Rule> file_server_allowed() {
  return {
      {"read write pread64 lseek close fcntl sendmsg recvmsg poll ppoll"},
      {"openat openat2 fstat newfstatat getdents64 readlinkat faccessat2"},
      {"brk munmap mremap madvise getrandom clock_gettime rt_sigprocmask restart_syscall exit exit_group"},
      {"mmap mprotect", {lacks(2, PROT_EXEC)}},
  };
}

/// The same, for the helper that also takes files back. It can make no file setuid.
inline std::vector<Rule> file_mirror_allowed() {
  std::vector<Rule> rules = file_server_allowed();
  rules.push_back({"pwrite64 ftruncate mkdirat symlinkat linkat unlinkat renameat renameat2 utimensat"});
  rules.push_back({"fchmod", {lacks(1, S_ISUID)}});
  return rules;
}

/// What the parser of a hostile lock file may call. It opens nothing.
inline std::vector<Rule> parser_allowed() {
  return {
      {"write brk munmap mremap madvise futex sigaltstack rt_sigprocmask rt_sigreturn restart_syscall exit exit_group"},
      {"mmap mprotect", {lacks(2, PROT_EXEC)}},
  };
}

/// What the front of `mcp serve` may call. It uses the descriptors that it is handed, and opens nothing.
inline std::vector<Rule> mcp_front_allowed() {
  std::vector<Rule> rules = parser_allowed();
  rules.push_back({"read close fcntl sendmsg recvmsg getrandom"});
  rules.push_back({"poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait timerfd_create timerfd_settime"});
  return rules;
}

/// What the front of `serve` may call. It accepts clients on the sockets that it is handed, and opens and dials
/// nothing.
inline std::vector<Rule> server_front_allowed() {
  std::vector<Rule> rules = parser_allowed();
  rules.push_back({"read readv writev pread64 lseek close fcntl fstat newfstatat getrandom getpid"});
  rules.push_back({"accept4 shutdown getsockopt setsockopt recvfrom recvmsg"});
  // With that flag, a send connects.
  rules.push_back({"sendto", {lacks(3, MSG_FASTOPEN)}});
  rules.push_back({"sendmsg", {lacks(2, MSG_FASTOPEN)}});
  rules.push_back({"ioctl", {is(1, FIONBIO)}});
  rules.push_back({"ioctl", {is(1, FIONREAD)}});
  rules.push_back(
      {"poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 timerfd_create timerfd_settime"});
  rules.push_back({"clock_gettime gettimeofday time"});
  return rules;
}

/// What the relay between replicas of `serve` may call. Besides accepting, it dials by TCP. It opens nothing.
inline std::vector<Rule> peer_relay_allowed() {
  std::vector<Rule> rules = server_front_allowed();
  rules.push_back({"connect"});
  rules.push_back({"socketpair", {is(0, AF_UNIX), masked(1, 0xf, SOCK_STREAM)}});
  for (const scmp_datum_t family : {scmp_datum_t{AF_INET}, scmp_datum_t{AF_INET6}}) {
    rules.push_back({"socket", {is(0, family), masked(1, 0xf, SOCK_STREAM), is(2, IPPROTO_IP)}});
  }
  return rules;
}

/// What the unpacker of images may call. Landlock decides which files. It makes no socket, process or special file,
/// and changes no mode or owner, in which Landlock has no say.
inline std::vector<Rule> unpacker_allowed() {
  std::vector<Rule> rules = parser_allowed();
  rules.push_back({"read pread64 pwrite64 lseek close fcntl fstat newfstatat getdents64 ftruncate getrandom"});
  rules.push_back({"openat2 readlinkat mkdirat symlinkat linkat unlinkat renameat renameat2"});
  rules.push_back({"openat", {lacks(2, O_ACCMODE | O_CREAT | O_TRUNC)}});  // Listing a folder.
  rules.push_back({"utimensat", {is(1, 0)}});                              // futimens.
  return rules;
}

}  // namespace sandboxctl::confine::rules
