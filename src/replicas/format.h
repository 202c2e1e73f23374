#pragma once

/// What replicas store. Each record is in the encoding of base/wire.h.

#include "names/address.h"

namespace sandboxctl::replicas {

/// Of the records below, of manager::SharedSandbox, and of those in manager/storage.h.
inline constexpr uint32_t kFormat = 1;

/// A record's name in the cluster is its kind, a dash and its id.
inline constexpr std::string_view kKeyKind = "key";
inline constexpr std::string_view kSandboxKind = "sandbox";
inline constexpr std::string_view kReplicaKind = "replica";

inline std::string record_name(std::string_view kind, std::string_view id) { return strf("{}-{}", kind, id); }

/// It stays until the replica's pods have been deleted.
struct ReplicaRecord {
  names::Endpoint endpoint;
  /// Changes reach a replica in their order. So once it sees its own mark, it has seen all that came before.
  uint64_t mark = 0;
};

}  // namespace sandboxctl::replicas
