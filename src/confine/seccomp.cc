#include "confine/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <vector>

namespace sandboxctl::confine {
namespace {

#include "confine/filters.inc"

std::vector<std::span<const sock_filter>> programs_of(Filter filter) {
  switch (filter) {
    case Filter::kSandbox: return {kSandboxRefused, kSandboxAllowed};
    case Filter::kNoSetIdBits: return {kSetIdRefused};
    case Filter::kTraced: return {kUntracedRefused, kGatedByTracer};
    case Filter::kRunsc: return {kRunscRefused};
    case Filter::kFileServer: return {kFileServerAllowed};
    case Filter::kFileMirror: return {kFileMirrorAllowed};
    case Filter::kServerFront: return {kServerFrontAllowed};
    case Filter::kPeerRelay: return {kPeerRelayAllowed};
    case Filter::kMcpFront: return {kMcpFrontAllowed};
    case Filter::kBroker: return {kBrokerAllowed};
    case Filter::kParser: return {kParserAllowed};
    case Filter::kUnpacker: return {kUnpackerAllowed};
  }
  invariant_broken("every filter has a program", __FILE_NAME__, __LINE__);
}

/// Where `steps` would allow a call, they go on to `next`.
void chain_program(std::vector<sock_filter>& steps, std::span<const sock_filter> next) {
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].code != (BPF_RET | BPF_K) || steps[i].k != SECCOMP_RET_ALLOW) continue;
    steps[i] = {.code = BPF_JMP | BPF_JA, .k = static_cast<uint32_t>(steps.size() - i - 1)};
  }
  steps.insert(steps.end(), next.begin(), next.end());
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

Result<> apply_filter(Filter filter) { return apply_filters({&filter, 1}); }

Result<> apply_filters(std::span<const Filter> filters) {
  std::vector<sock_filter> steps;
  for (const Filter& filter : filters) {
    CHECK(filter != Filter::kTraced || &filter == &filters.back());
    for (const auto next : programs_of(filter)) chain_program(steps, next);
  }
  sock_fprog program{static_cast<unsigned short>(steps.size()), steps.data()};
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0) return {};
  return fail_within("seccomp", fail_errno(errno, "apply the system-call filter").error(),
                     "use a kernel with CONFIG_SECCOMP_FILTER");
}

}  // namespace sandboxctl::confine
