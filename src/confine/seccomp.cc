#include "confine/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

namespace sandboxctl::confine {
namespace {

#include "confine/filters.inc"

Result<> load_program(std::span<const sock_filter> steps) {
  sock_fprog program{static_cast<unsigned short>(steps.size()), const_cast<sock_filter*>(steps.data())};
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0) return {};
  return fail_within("seccomp", fail_errno(errno, "apply the system-call filter").error(),
                     "use a kernel with CONFIG_SECCOMP_FILTER");
}

}  // namespace

Result<Fd> gate_execs() {
  sock_fprog program{std::size(kGated), const_cast<sock_filter*>(kGated)};
  constexpr unsigned kFlags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  auto listener = sys_fd(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags, &program), "set the exec gate up");
  if (!listener && listener.error().errnum == EBUSY) {
    return fail("sandboxctl is itself under a seccomp listener, and a process can have only one",
                "turn off the interception of system calls in the container or WSL network mode around it");
  }
  // SECCOMP_IOCTL_NOTIF_SET_FLAGS with SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP, of Linux 6.6. It only saves time.
  if (listener) ioctl(listener->get(), SECCOMP_IOW(4, __u64), 1UL);
  return listener;
}

Result<> apply_filter(Filter filter) {
  switch (filter) {
    case Filter::kSandbox:
      // Where two filters both refuse a call, the later one's error number is the answer.
      TRY(load_program(kSandboxAllowed));
      return load_program(kSandboxRefused);
    case Filter::kNoSetIdBits: return load_program(kSetIdRefused);
    case Filter::kTraced: TRY(load_program(kUntracedRefused)); return load_program(kGatedByTracer);
    case Filter::kFileServer: return load_program(kFileServerAllowed);
    case Filter::kFileMirror: return load_program(kFileMirrorAllowed);
    case Filter::kMcpFront: return load_program(kMcpFrontAllowed);
    case Filter::kBroker: return load_program(kBrokerAllowed);
    case Filter::kParser: return load_program(kParserAllowed);
    case Filter::kUnpacker: return load_program(kUnpackerAllowed);
  }
  return fail("there is no such system-call filter");
}

}  // namespace sandboxctl::confine
