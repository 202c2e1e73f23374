#pragma once

#include "workspace/store.h"

namespace sandboxctl::workspace {

/// Checks that all of a snapshot's data is there and unchanged, blobs included. It does not read again a pack whose
/// inode, size and times are those that it had when it was last found whole. Damage has the errnum EBADMSG.
Result<> check_snapshot(const Workspace& workspace, const Snapshot& snapshot);

/// The latest snapshot that has been the head and is whole. It works with a damaged state file too.
std::optional<Snapshot> last_good_snapshot(const Workspace& workspace);

/// If `error` is damage, its remedy becomes the command that rolls back to the last good snapshot.
Error offer_last_good(const Workspace& workspace, Error error);

struct Finding {
  std::optional<Digest> snapshot;  ///< Absent for the state file.
  std::string problem;
};

struct Verification {
  uint64_t snapshots = 0;
  std::vector<Finding> findings;  ///< At most one for each snapshot.
};

/// Reads every byte of one snapshot, or of all the workspace's.
Result<Verification> verify(const Workspace& workspace, const std::optional<Digest>& only, const Progress& progress);

}  // namespace sandboxctl::workspace
