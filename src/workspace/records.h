#pragma once

/// The signed files of a workspace: a record for each snapshot, and its state.

#include "workspace/tenant.h"

namespace sandboxctl::workspace {

inline constexpr size_t kSignatureSize = 64;

Digest digest_of(std::string_view bytes);

/// All of a snapshot but its id, which is the digest of these bytes. Decoding treats them as hostile.
std::string encode_record(const Snapshot& snapshot);
std::optional<Snapshot> decode_record(std::string_view body);

/// Signs the snapshot and puts it, durably, in the workspace whose folder is given. Gives its id.
Result<Digest> write_record(const Tenant& tenant, int folder, const Snapshot& snapshot);
Result<Snapshot> read_record(const Workspace& workspace, const Digest& id);

/// The file holds the state twice, since the labels in it are nowhere else. Without `one_copy_will_do`, damage to
/// either is an error.
Result<> write_state(const Tenant& tenant, const std::string& name, int folder, const State& state);
Result<State> read_state(const Workspace& workspace, bool one_copy_will_do);

}  // namespace sandboxctl::workspace
