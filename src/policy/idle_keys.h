#pragma once

/// Keys that the rest of the policy would leave without effect. Their author expects them to act, so they are errors.
/// Those that one section shows by itself are refused where it is read.

#include "policy/sections.h"

namespace sandboxctl::policy {

/// Call it once every section has been read. A reload may take routes away whatever that leaves idle.
Result<> refuse_idle_keys(const Node& document, const Draft& draft);

/// Whether the policy has sandboxctl itself speak TLS to the entry's host: for an inspected route, an MCP server, a
/// token service, the webhook or the collector.
bool is_applied(const UpstreamTls& tls, const Policy& policy);

}  // namespace sandboxctl::policy
