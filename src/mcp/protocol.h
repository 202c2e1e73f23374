#pragma once

/// What the broker knows of MCP: its versions, and the methods that may pass. Any other does not.

#include <string_view>

#include "jsonrpc/message.h"
#include "policy/mcp.h"

namespace sandboxctl::mcp {

using jsonrpc::Array;
using jsonrpc::Message;
using jsonrpc::Object;
using jsonrpc::Value;

inline constexpr std::string_view kStatelessVersion = "2026-07-28";
inline constexpr std::string_view kLastSessionVersion = "2025-11-25";

/// Whether it is a version that starts with `initialize`.
constexpr bool is_session_version(std::string_view version) {
  return version == kLastSessionVersion || version == "2025-06-18" || version == "2025-03-26" ||
         version == "2024-11-05";
}

// Keys of `_meta`.
inline constexpr std::string_view kVersionKey = "io.modelcontextprotocol/protocolVersion";
inline constexpr std::string_view kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";
inline constexpr std::string_view kClientInfoKey = "io.modelcontextprotocol/clientInfo";
inline constexpr std::string_view kServerInfoKey = "io.modelcontextprotocol/serverInfo";
inline constexpr std::string_view kLogLevelKey = "io.modelcontextprotocol/logLevel";
inline constexpr std::string_view kSubscriptionKey = "io.modelcontextprotocol/subscriptionId";
inline constexpr std::string_view kTasksExtension = "io.modelcontextprotocol/tasks";

inline constexpr int kHeaderMismatch = -32020;
inline constexpr int kUnsupportedVersion = -32022;
inline constexpr int kUrlElicitationRequired = -32042;
/// Ours, outside the range that JSON-RPC reserves.
inline constexpr int kDenied = 403;

enum class Feature { kCore, kResources, kPrompts, kSampling, kElicitation, kRoots, kTasks };

bool allows(const policy::McpFeatures& features, Feature feature);

/// Its word in a server's `allow`.
std::string_view to_string(Feature feature);

/// A request that a client may make.
struct Method {
  enum class Generation { kBoth, kSessions, kStateless };

  std::string_view name;
  Feature feature;
  Generation generation;
  /// The members of its parameters that reach the server, with a space between. `_meta` is made afresh.
  std::string_view parameters;
  /// Whether it can carry words of the agent's own, and so is decided and recorded.
  bool is_judged = false;
  std::string_view named_by;  ///< The parameter that `Mcp-Name` repeats.
};

const Method* find_method(std::string_view name, bool stateless);

/// The feature of a request, or of a notification, that a server may send. Nothing if it is unknown.
std::optional<Feature> feature_of_server_request(std::string_view method);
std::optional<Feature> feature_of_server_notification(std::string_view method);

}  // namespace sandboxctl::mcp
