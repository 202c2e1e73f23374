#pragma once

#include "certificates/leaf_issuer.h"
#include "credentials/leases.h"
#include "decide/decider.h"
#include "gateway/authoriser.h"
#include "gateway/gateway.h"
#include "gateway/meter.h"
#include "gateway/reply_filter.h"
#include "gateway/request_body.h"
#include "http/client_hello.h"
#include "http/pool.h"
#include "http/resolver.h"
#include "http/tls.h"

namespace sandboxctl::gateway {

/// What all of a gateway's connections share.
struct Services {
  http::Loop& loop;
  decide::Decider& decider;
  credentials::Leases& leases;
  certificates::LeafIssuer& issuer;
  const Settings& settings;
  std::vector<names::HostPattern> credential_hosts;  ///< Those of the routes that have or had a capability.
  const std::shared_ptr<http::Bandwidth> bandwidth;  ///< For every upstream connection of the run. Null for no limit.
  http::Http2Commons http2;
  http::Pool pool;
  http::Resolver resolver{loop};
  http::TlsServer tls_server;
  http::TlsClient tls_client{settings.upstream.roots, settings.upstream.tls};
  http::ClientHello::Context hellos;
  http::Budget kept_bodies{RequestBody::kMaxKeptInAll};
  http::Budget bodies_to_sign{Authoriser::kMaxHeldInAll};
  http::Budget bodies_to_approve{size_t{64} << 20};
  http::Budget bodies_to_meter{Meter::kMaxHeldInAll};
  http::Budget filter_memory{ReplyFilter::kMemoryInAll};  ///< Pushes that are being judged take from it too.
  bool speaks_mcp = false;  ///< Its requests are the broker's own, to a declared MCP server.
};

}  // namespace sandboxctl::gateway
