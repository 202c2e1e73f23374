#include "broker/confinement.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>

#include "base/file.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"

namespace sandboxctl::broker {
namespace {

/// Each buffer has a bound of its own. This is for their sum, and for whichever was missed: past it the process aborts,
/// which ends its run and no other.
constexpr uint64_t kMemoryBytes = uint64_t{2} << 30;

/// Enough for the agent and a few MCP servers to have all their connections at once. Past it a connection fails alone.
constexpr uint64_t kOpenFiles = 16384;

constexpr size_t kMaxTrustFileBytes = size_t{16} << 20;

/// Root's SSL_CERT_FILE may be where no other user can read it. The copy stays open for as long as the broker runs.
Result<> copy_trust_file(std::string& path) {
  const auto roots = read_file(AT_FDCWD, path, kMaxTrustFileBytes);
  if (!roots) return {};  // The gateway says so, if a request ever needs it.
  Fd copy = TRY(sys_fd(memfd_create("roots", MFD_CLOEXEC), "copy SSL_CERT_FILE"));
  TRY(write_all(copy.get(), *roots));
  path = descriptor_path(copy.release());
  return {};
}

}  // namespace

Result<> confine_helper(std::optional<uint32_t> user, gateway::UpstreamSettings* upstream) {
  confine::Landlock file_rights = TRY(confine::Landlock::make());
  if (upstream != nullptr) {
    for (const std::string& path : gateway::paths_to_read(*upstream)) {
      const auto place = open_at(AT_FDCWD, path, O_PATH);
      if (place) TRY(file_rights.allow(place->get(), confine::Landlock::Access::kRead));
    }
    std::string& trust_file = upstream->roots.file;
    if (user && !trust_file.empty()) TRY(copy_trust_file(trust_file));
  }
  // Writing to a closed stream, or past a limit on file size, is an error to handle.
  for (const int signal : {SIGPIPE, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  TRY(confine::raise_open_files_limit());
  TRY(confine::lower_limit(RLIMIT_NOFILE, kOpenFiles));
  TRY(confine::lower_limit(RLIMIT_DATA, kMemoryBytes));

  TRY(confine::drop_privileges(user));
  TRY(file_rights.enforce());
  return confine::apply_filter(confine::Filter::kBroker);
}

Result<> confine_broker(Config& config) {
  const bool may_dial = config.network.has_routes() || config.behaviour.approvals.network_expansion;
  return confine_helper(config.user, may_dial ? &config.gateway.upstream : nullptr);
}

}  // namespace sandboxctl::broker
