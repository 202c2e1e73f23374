#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/environment.h"
#include "base/fd.h"
#include "http/loop.h"
#include "http/proxies.h"
#include "http/tls.h"
#include "names/address.h"
#include "names/synthetic.h"
#include "policy/policy.h"

namespace sandboxctl::certificates {
class LeafIssuer;
}
namespace sandboxctl::credentials {
class Leases;
}
namespace sandboxctl::decide {
class Decider;
}

namespace sandboxctl::gateway {

struct Services;

/// What the caller's environment and the policy's files say about reaching upstreams.
struct UpstreamSettings {
  http::Roots roots;  ///< From SSL_CERT_FILE and SSL_CERT_DIR, made absolute.
  http::Proxies proxies;
  std::vector<http::HostTls> tls;
};

/// This reads the files of network.upstream.tls, so that the broker need not. It does not start OpenSSL.
/// With `beyond_routes`, a host may be dialled even if the policy has no route.
Result<UpstreamSettings> upstream_settings(const Environment& caller, const policy::Network& network,
                                           bool beyond_routes = false);

/// The host's files behind some UpstreamSettings, which no grant may expose.
struct UpstreamFiles {
  std::vector<std::string> hidden;     ///< Client keys.
  std::vector<std::string> read_only;  ///< Certificates, with which a sandbox could choose whom the gateway trusts.
};

UpstreamFiles upstream_files(const Environment& caller, const policy::Network& network);

/// A plain aggregate, which base/wire.h can carry.
struct Settings {
  names::SyntheticRange range;
  std::vector<names::IpPrefix> internal;        ///< network.internal.
  std::vector<names::IpAddress> own_addresses;  ///< This host's.
  UpstreamSettings upstream;
  std::optional<uint64_t> bandwidth_bytes_per_second;
  std::vector<names::HostPattern> credential_hosts;  ///< Those that are sent a credential on no route of the agent's.
};

/// The host's files and folders that the gateway reads once it is in use: the resolver's files, the roots of trust with
/// the folders that their links point into, and OpenSSL's configuration and modules. Some may not exist. It writes no
/// file. This looks at the file system, so call it before confinement; it does not start OpenSSL.
std::vector<std::string> paths_to_read(const UpstreamSettings& settings);

/// A sandbox's only way to the network: its resolver, and the far end of each connection that it opens.
///
/// Making one costs nearly nothing: OpenSSL and the resolver start on first use. It opens only IPv4 and IPv6 sockets,
/// and starts no thread or process. SIGPIPE must be ignored, for c-ares. What it is made from must outlive it.
class Gateway {
 public:
  /// The most connections from the sandbox at once. With their upstreams, the pool and attempts to dial, they can
  /// take about three times as many descriptors.
  static constexpr size_t kMaxConnections = 1024;

  Gateway(http::Loop& loop, const Clock& clock, decide::Decider& decider, credentials::Leases& leases,
          certificates::LeafIssuer& issuer, Settings settings);

  /// The gateway of a further principal of the run. It shares no name or connection with `agents`, which outlives it.
  Gateway(Gateway& agents, decide::Decider& principal);

  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  ~Gateway();

  /// Takes over a stream socket, of any family, that the sandbox opened to `dialled`. Port 53 of the range's resolver
  /// is DNS; a TCP or pass-through route is relayed; all else is HTTP, with or without TLS. A connection to an address
  /// that stands for no name is closed and recorded.
  void serve(Fd connection, const names::Endpoint& dialled);

  /// The reply to a DNS query that came by UDP, or nothing if it deserves none. No resolver is asked.
  std::string answer_dns(std::string_view query);

  /// Records a direct connection that the kernel has already refused. `ip_protocol` is IPPROTO_TCP or another.
  void note_refused(const names::Endpoint& dialled, uint8_t ip_protocol);

  /// For a principal whose requests the broker makes itself, with admit().
  Services& services();

  /// Call it when the Decider has taken a changed policy. No connection that the old one allowed is used again.
  void note_reload();

  /// Closes every connection and records the outcome of each request in progress. Later connections are closed at once.
  void shut_down();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandboxctl::gateway
