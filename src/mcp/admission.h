#pragma once

/// A client's request, made afresh from the parts that may reach a server. Pure.

#include "decide/denial.h"
#include "http/message.h"
#include "mcp/protocol.h"

namespace sandboxctl::mcp {

/// A denial, and the JSON-RPC error that says it.
struct Refusal {
  int code;
  decide::Denial denial;
  Object data;
};

Refusal malformed(int code, std::string message);
Refusal feature_refusal(const policy::McpServer& server, Feature feature);

struct Admitted {
  const Method* method = nullptr;
  bool stateless = false;
  bool is_judged = false;
  /// Unless it is judged, they hold no text of the client's choosing but a `cursor`, which the caller must check.
  Object parameters;
  Object meta;  ///< Without a progress token. It never holds such text.
  Value progress_token;
};

/// Whether a request is of the stateless generation, by its own word or by that of its HTTP headers, if it has any.
bool is_stateless(const Message& request, const http::Headers* headers);

/// Takes the body out of `request`.
Result<Admitted, Refusal> admit(const policy::McpServer& server, Message& request, const http::Headers* headers);

/// The requests of a server's that a member of `inputResponses` could be taken to answer. A stateless server cannot
/// tell what it asked, so this goes by the answer's shape. One of no known shape answers all that is allowed.
std::vector<std::string_view> methods_answered_by(const Value& answer, const policy::McpFeatures& features);

/// What a server is told of a client's capabilities: those that the policy allows, in shapes that the protocol defines.
Object client_capabilities(const Object* offered, const policy::McpFeatures& features);

/// What every server is told of its client.
Object client_info();

}  // namespace sandboxctl::mcp
