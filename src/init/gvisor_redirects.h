#pragma once

#include <optional>
#include <span>

#include "base/result.h"
#include "names/address.h"

namespace sandboxctl::init {

/// A rule of the nat table's OUTPUT chain. The first that matches decides.
struct Redirect {
  uint8_t protocol;  ///< TCP or UDP.
  names::IpAddress destination;
  int prefix_length;
  std::optional<uint16_t> port;       ///< Nothing for any.
  std::optional<names::Endpoint> to;  ///< Nothing to leave the packet as it is.
};

/// Replaces the IPv4 nat table, through the socket option of legacy iptables, which is the one that gVisor has.
Result<> install_redirects(std::span<const Redirect> redirects);

}  // namespace sandboxctl::init
