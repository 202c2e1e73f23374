#include "confine/seccomp.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <csignal>

#include "base/testing_system.h"
#include "confine/privileges.h"

namespace sandboxctl::confine {
namespace {

// Every call here has an argument that the kernel itself rejects, with EBADF, EFAULT or EINVAL. So it does nothing even
// if a filter lets it through, no socket is ever made, and the error number tells who answered.
constexpr long kNoFd = -1;
constexpr long kNoType = 0x7000'0000 | SOCK_STREAM;
constexpr long kNoFlag = 1;
constexpr long kUpperHalf = 1L << 32;

int answer(long call, long a = 0, long b = 0, long c = 0, long d = 0) {
  return syscall(call, a, b, c, d, kNoFd, 0L) < 0 ? errno : 0;
}

template <typename Body>
void under(std::initializer_list<Filter> filters, Body body) {
  in_child([&] {
    must(drop_privileges());
    must(apply_filters(filters));
    body();
  });
}

TEST(SandboxFilter, AnswersAsAnOldKernelWouldForWhatItCannotInspect) {
  under({Filter::kSandbox}, [] {
    for (const long call : {SYS_clone3, SYS_openat2, SYS_io_uring_setup, SYS_io_uring_enter, SYS_pidfd_getfd}) {
      EXPECT_EQ(answer(call, kNoFd), ENOSYS) << call;
    }
    EXPECT_EQ(answer(SYS_openat, kNoFd), EFAULT);
  });
}

TEST(JoinedFilters, EachStillAnswers) {
  under({Filter::kSandbox, Filter::kNoSetIdBits, Filter::kTraced}, [] {
    EXPECT_EQ(answer(SYS_mount), EPERM);
    EXPECT_EQ(answer(SYS_io_uring_setup, kNoFd), ENOSYS);
    EXPECT_EQ(answer(SYS_fchmod, kNoFd, S_ISUID), EPERM);
    EXPECT_EQ(answer(SYS_fchmod, kNoFd, S_IRUSR), EBADF);
    EXPECT_EQ(answer(SYS_clone, CLONE_UNTRACED | CLONE_SIGHAND), EPERM);
    EXPECT_EQ(answer(SYS_clone, CLONE_SIGHAND), EINVAL);
    EXPECT_EQ(answer(SYS_execve), ENOSYS);  // It would stop for a tracer, and there is none.
  });
}

TEST(SandboxFilter, RefusesNamespacesAndMounts) {
  under({Filter::kSandbox}, [] {
    for (const long kind :
         {CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWCGROUP}) {
      EXPECT_EQ(answer(SYS_unshare, kind | kNoFlag), EPERM) << kind;
      EXPECT_EQ(answer(SYS_clone, kind | CLONE_THREAD), EPERM) << kind;  // A thread needs CLONE_SIGHAND.
    }
    EXPECT_EQ(answer(SYS_unshare, CLONE_FILES | kNoFlag), EINVAL);
    EXPECT_EQ(answer(SYS_clone, CLONE_THREAD), EINVAL);
    for (const long call : {SYS_mount, SYS_chroot, SYS_setns, SYS_bpf, SYS_keyctl}) {
      EXPECT_EQ(answer(call, kNoFd), EPERM) << call;
    }
  });
}

TEST(SandboxFilter, RefusesTypingIntoATerminalHoweverTheRequestIsSpelt) {
  under({Filter::kSandbox}, [] {
    for (const long request : {TIOCSTI, TIOCLINUX, TIOCSETD}) {
      EXPECT_EQ(answer(SYS_ioctl, kNoFd, request), EPERM) << request;
      EXPECT_EQ(answer(SYS_ioctl, kNoFd, request | kUpperHalf), EPERM) << request;
    }
    EXPECT_EQ(answer(SYS_ioctl, kNoFd, TIOCGWINSZ), EBADF);
  });
}

TEST(SandboxFilter, PassesOnlyOrdinaryKindsOfSocket) {
  under({Filter::kSandbox}, [] {
    for (const long family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}) {
      EXPECT_EQ(answer(SYS_socket, family, kNoType), EINVAL) << family;
    }
    for (const long family : {AF_VSOCK, AF_PACKET, AF_ALG}) {
      EXPECT_EQ(answer(SYS_socket, family, kNoType), EAFNOSUPPORT) << family;
      EXPECT_EQ(answer(SYS_socket, family | kUpperHalf, kNoType), EAFNOSUPPORT) << family;
    }
    EXPECT_EQ(answer(SYS_socket, AF_NETLINK, kNoType, NETLINK_NETFILTER), EPROTONOSUPPORT);
    EXPECT_EQ(answer(SYS_socket, AF_INET, kNoType, IPPROTO_SCTP), EPROTONOSUPPORT);
  });
}

#ifdef __x86_64__
TEST(SandboxFilter, KillsACallInAnotherConvention) {
  under({Filter::kSandbox}, [] {
    constexpr long kX32 = 0x4000'0000;
    const pid_t child = must(sys(fork(), "fork"));
    if (child == 0) _exit(answer(SYS_getpid | kX32));
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) << status;
  });
}
#endif

TEST(SetIdFilter, RefusesEachWayToSetTheBits) {
  under({Filter::kSandbox, Filter::kNoSetIdBits}, [] {
    for (const long mode : {0755, 04755, 02755}) {
      const auto or_refused = [&](int kernels) { return mode == 0755 ? kernels : EPERM; };
      EXPECT_EQ(answer(SYS_fchmod, kNoFd, mode), or_refused(EBADF));
      EXPECT_EQ(answer(SYS_fchmodat, kNoFd, 0, mode), or_refused(EFAULT));
      EXPECT_EQ(answer(SYS_mknodat, kNoFd, 0, S_IFREG | mode), or_refused(EFAULT));
      EXPECT_EQ(answer(SYS_openat, kNoFd, 0, O_CREAT, mode), or_refused(EFAULT));
      EXPECT_EQ(answer(SYS_openat, kNoFd, 0, O_TMPFILE | O_RDWR, mode), or_refused(EFAULT));
      EXPECT_EQ(answer(SYS_openat, kNoFd, 0, O_RDONLY, mode), EFAULT);  // Here the mode means nothing.
    }
  });
}

TEST(BrokerFilter, LeavesNoWayToStartAProgramOrChangeAFile) {
  under({Filter::kBroker}, [] {
    for (const long call : {SYS_execve, SYS_execveat, SYS_ptrace, SYS_unlinkat, SYS_renameat2, SYS_ftruncate,
                            SYS_fchmod, SYS_bind, SYS_listen, SYS_pidfd_send_signal}) {
      EXPECT_EQ(answer(call, kNoFd), ENOSYS) << call;
    }
    EXPECT_EQ(answer(SYS_clone, CLONE_THREAD), ENOSYS);
    for (const long flags : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC}) {
      EXPECT_EQ(answer(SYS_openat, kNoFd, 0, flags), ENOSYS) << flags;
    }
    EXPECT_EQ(answer(SYS_openat, kNoFd, 0, O_RDONLY), EFAULT);
    EXPECT_EQ(answer(SYS_mprotect, 1, 1, PROT_READ | PROT_EXEC), ENOSYS);
    EXPECT_EQ(answer(SYS_mprotect, 1, 1, PROT_READ), EINVAL);
  });
}

TEST(PeerRelayFilter, AcceptsAndDialsButOpensAndStartsNothing) {
  under({Filter::kPeerRelay}, [] {
    for (const long call : {SYS_openat, SYS_socket, SYS_bind, SYS_execve, SYS_execveat, SYS_ptrace, SYS_unlinkat}) {
      EXPECT_EQ(answer(call, kNoFd), ENOSYS) << call;
    }
    for (const long call : {SYS_accept4, SYS_connect}) EXPECT_EQ(answer(call, kNoFd), EBADF) << call;
  });
}

TEST(ServerFrontFilter, AcceptsClientsButOpensDialsAndStartsNothing) {
  under({Filter::kServerFront}, [] {
    for (const long call : {SYS_openat, SYS_socket, SYS_socketpair, SYS_connect, SYS_bind, SYS_execve, SYS_execveat,
                            SYS_ptrace, SYS_unlinkat, SYS_pidfd_send_signal}) {
      EXPECT_EQ(answer(call, kNoFd), ENOSYS) << call;
    }
    EXPECT_EQ(answer(SYS_clone, CLONE_THREAD), ENOSYS);
    EXPECT_EQ(answer(SYS_sendmsg, kNoFd, 0, MSG_FASTOPEN), ENOSYS);
    EXPECT_EQ(answer(SYS_sendto, kNoFd, 0, 0, MSG_FASTOPEN), ENOSYS);
    for (const long call : {SYS_accept4, SYS_sendmsg, SYS_sendto}) EXPECT_EQ(answer(call, kNoFd), EBADF) << call;
  });
}

TEST(BrokerFilter, PassesNoUnixSocketThatCouldBePointedElsewhere) {
  under({Filter::kBroker}, [] {
    EXPECT_EQ(answer(SYS_socket, AF_UNIX, kNoType), ENOSYS);
    EXPECT_EQ(answer(SYS_socketpair, AF_UNIX, SOCK_DGRAM), ENOSYS);
    EXPECT_EQ(answer(SYS_socketpair, AF_UNIX, kNoType), EINVAL);
    EXPECT_EQ(answer(SYS_socket, AF_INET, kNoType), EINVAL);
  });
}

}  // namespace
}  // namespace sandboxctl::confine
