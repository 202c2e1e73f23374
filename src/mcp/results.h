#pragma once

/// What a client may see of a server's messages. Pure.

#include "credentials/secret_index.h"
#include "mcp/protocol.h"

namespace sandboxctl::mcp {

/// Overwrites every secret in every string and key.
void scrub_all(const credentials::SecretIndex& secrets, Object& object);

/// The members of `object` that are named. It takes them out.
Object take_members(Object& object, std::initializer_list<std::string_view> keys);

/// A server's capabilities, less those that the policy leaves off, with no text of the server's choosing.
Object server_capabilities(const Object* offered, const policy::McpFeatures& features);

/// How a list or a discovery may be cached, and its `resultType`.
Object caching_members(const Object& result);

/// A feature that this result or error uses and the policy leaves off. An unknown request for input counts as kCore.
std::optional<Feature> forbidden_feature(const Message& response, const policy::McpFeatures& features);

/// Whether a lenient decoder could read a key of this result as one that the broker looks at, though it is not.
bool has_lookalike_key(const Object& result);

}  // namespace sandboxctl::mcp
