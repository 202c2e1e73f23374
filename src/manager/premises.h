#pragma once

/// What the manager's process sets up before it starts any other.

#include "base/secret.h"
#include "base/state.h"

namespace sandboxctl::manager {

struct Claim {
  Fd server;       ///< Keeps a second server from this state directory.
  Fd supervisors;  ///< See hosted::kLockFd. A replica has none.
};

/// The state directory's folder for what replicas share.
inline constexpr const char* kReplicasFolder = "replicas";

/// Whether the records are in a cluster. Fails if the state directory is that of replicas and the environment is not.
Result<bool> has_records_in_cluster(const StateDirectory& state, const Environment& caller);

/// Fails if another server has the state directory, unless both are replicas. A lone server waits until the supervisors
/// of one that was killed have saved.
Result<Claim> claim_state(const StateDirectory& state, bool is_replica);

/// The secret from which sandboxes' tokens follow. It is made if it is missing.
Result<Secret> load_token_key(const StateDirectory& state);

/// On cgroup v2, moves this process to a leaf if it is alone in a cgroup that it may arrange, as under the systemd
/// unit. Supervisors then make their cgroups beside that leaf, and need no scope each.
void settle_cgroup();

/// Tells systemd of the server's state, if it started the server and listens (sd_notify(3)).
void notify_systemd(const Environment& caller, std::string_view state);

}  // namespace sandboxctl::manager
