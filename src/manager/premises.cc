#include "manager/premises.h"

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "base/file.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "kube/variables.h"
#include "manager/log.h"
#include "manager/storage.h"
#include "tiers/cgroup_home.h"

namespace sandboxctl::manager {

Result<bool> has_records_in_cluster(const StateDirectory& state, const Environment& caller) {
  if (caller.get(kube::kRecordsVariable)) return true;
  if (access(join_path(state.path(), kReplicasFolder).c_str(), F_OK) < 0) return false;
  return fail(strf("replicas share {}, so its keys and sandboxes are recorded in a cluster", state.path()),
              strf("set {} as they have it", kube::kRecordsVariable));
}

Result<Claim> claim_state(const StateDirectory& state, bool is_replica) {
  constexpr std::chrono::milliseconds kLookInterval{20};
  constexpr int kLooksBeforeSaying = 100;
  const Fd folder = TRY(state.folder(kServerFolder));
  Claim claim;
  claim.server = TRY(open_at(folder.get(), "server.lock", O_RDWR | O_CREAT, 0600));
  if (flock(claim.server.get(), (is_replica ? LOCK_SH : LOCK_EX) | LOCK_NB) < 0) {
    return fail("another server is using " + state.path(), "stop it, or give this one its own SANDBOXCTL_HOME");
  }
  if (is_replica) return claim;
  claim.supervisors = TRY(open_at(folder.get(), "supervisors.lock", O_RDWR | O_CREAT, 0600));
  for (int looks = 1; flock(claim.supervisors.get(), LOCK_EX | LOCK_NB) < 0; ++looks) {
    if (errno != EWOULDBLOCK) return fail_errno(errno, "lock supervisors.lock");
    if (looks == kLooksBeforeSaying) log_line("waiting for the last server's sandboxes to save their workspaces");
    std::this_thread::sleep_for(kLookInterval);
  }
  return claim;
}

Result<Secret> load_token_key(const StateDirectory& state) {
  constexpr const char* kName = "tokens.key";
  constexpr size_t kBytes = 32;
  const Fd folder = TRY(state.folder(kServerFolder));
  if (faccessat(folder.get(), kName, F_OK, 0) < 0) {
    TRY(publish_file(folder.get(), kName, random_bytes(kBytes), 0600, IfExists::kKeep));
  }
  std::string bytes = TRY(read_file(folder.get(), kName, kBytes));
  if (bytes.size() != kBytes) {
    return fail(strf("{}/{}/{} is damaged", state.path(), kServerFolder, kName),
                "remove it; clients then connect to their paused sandboxes for new tokens");
  }
  return Secret::take(bytes);
}

void settle_cgroup() {
  for (const tiers::OwnCgroup& own : tiers::read_own_cgroups()) {
    const auto text = [&](const char* name) {
      return read_file(AT_FDCWD, join_path(own.folder, name), 4096).value_or("");
    };
    if (!own.v1_controllers.empty() || last_component(own.folder) == "supervisor" ||
        trim(text("cgroup.controllers")).empty() || trim(text("cgroup.procs")) != std::to_string(getpid())) {
      continue;
    }
    // If this fails, a template with limits says why.
    const std::string leaf = join_path(own.folder, "supervisor");
    if (mkdir(leaf.c_str(), 0755) == 0 || errno == EEXIST)
      std::ignore = write_control(AT_FDCWD, leaf + "/cgroup.procs", "0");
  }
}

void notify_systemd(const Environment& caller, std::string_view state) {
  const std::string path = caller.get("NOTIFY_SOCKET").value_or("");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path[0] == '@') address.sun_path[0] = '\0';
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  if (sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address), size) < 0) {
    log_error("", fail_errno(errno, "notify systemd").error());
  }
}

}  // namespace sandboxctl::manager
