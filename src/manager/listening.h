#pragma once

#include "api/protocol.h"
#include "base/fd.h"
#include "manager/options.h"
#include "names/address.h"

namespace sandboxctl::manager {

/// The server's sockets. The manager only makes and keeps them, so that clients wait while a front is replaced.
struct Listening {
  Fd api;
  Fd metrics;  ///< Only with --metrics-listen.
  api::Settings settings;
  std::string url;
  std::string metrics_url;
  Fd peers;  ///< These two only with --peer-listen.
  std::optional<names::Endpoint> peer_endpoint;
};

/// Refuses an address other than loopback without TLS.
Result<Listening> start_listening(const Options& options);

/// Nothing without --tls-cert.
Result<std::optional<api::TlsIdentity>> read_tls_identity(const Options& options);

}  // namespace sandboxctl::manager
