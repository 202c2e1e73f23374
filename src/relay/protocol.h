#pragma once

/// What a replica's manager and sandboxctl-relay say to each other. The relay carries streams between the fronts of
/// replicas, under TLS, and reads nothing of them. So a front can dial nothing, and lacks the key that replicas share.

#include <optional>
#include <variant>

#include "base/secret.h"
#include "names/address.h"

namespace sandboxctl::relay {

inline constexpr int kManagerFd = 3;
inline constexpr int kListenerFd = 4;
inline constexpr size_t kMaxFrame = 4096;

/// The first message.
struct Config {
  Secret key;  ///< 32 bytes.
};

/// Comes with a stream, to be joined to that replica. It is closed if that fails.
struct Join {
  names::Endpoint replica;
};

/// Closes the streams that were joined to it.
struct Drop {
  names::Endpoint replica;
};

using ToRelay = std::variant<Config, Join, Drop>;

/// Comes with a stream, from someone who has the key.
struct Arrived {};

/// An Error says why it cannot start.
using FromRelay = std::variant<Arrived, Error>;

}  // namespace sandboxctl::relay
