#pragma once

/// What a replica's manager and sandboxctl-clerk say to each other. A clerk carries out one order at a time in the
/// Kubernetes API, and remembers nothing between them. It is a talker (kube/talker.h), and cannot read a record's text.
///
/// Each order has one answer, or an Error: ENOENT if its object is not there, and EEXIST if that has changed.

#include <variant>
#include <vector>

#include "base/result.h"

namespace sandboxctl::clerk {

inline constexpr int kManagerFd = 3;
inline constexpr size_t kMaxFrame = size_t{4} << 20;

/// A ConfigMap. Its name is its kind, a dash and an id.
struct Stored {
  std::string name;
  std::string version;
  std::string text;
};

/// These three are answered with the record as it then is.
struct Create {
  Stored record;
};
/// Only if it is still at `record.version`, unless that is empty.
struct Replace {
  Stored record;
};
struct Read {
  std::string name;
};

/// Only if it is still at `version`, unless that is empty.
struct Remove {
  std::string name;
  std::string version;
};

/// Answered without end, in the order of the changes: Listing, each record, Listed, and then a Stored or a Remove for
/// each change. It may start again with Listing.
struct Follow {
  std::string kind;  ///< Empty for all.
};
struct Listing {};
struct Listed {};

struct Lease {
  std::string replica;
  std::string uid;
  std::string version;
  uint32_t seconds = 0;
};

/// Makes the lease if `uid` is empty. Never makes it again: ENOENT says that it has been revoked.
struct Renew {
  Lease lease;
};
struct Roster {
  Lease own;
  std::vector<Lease> others;  ///< As they were after the order was given.
};

/// Deletes it, if it is still at `lease.version` or that is empty.
struct Revoke {
  Lease lease;
};

/// Deletes the pods that it made.
struct EndPods {
  std::string replica;
};

struct Done {};

using Order = std::variant<Create, Replace, Read, Remove, Follow, Renew, Revoke, EndPods>;
using Answer = std::variant<Error, Done, Stored, Remove, Listing, Listed, Roster>;

}  // namespace sandboxctl::clerk
