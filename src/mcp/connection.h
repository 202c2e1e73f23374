#pragma once

/// What the MCP broker needs of a way to a server. A transport frames bytes, and need not parse them.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "decide/denial.h"
#include "http/message.h"
#include "jsonrpc/limits.h"
#include "policy/mcp.h"

namespace sandboxctl::mcp {

/// One message for a server.
struct Outgoing {
  std::string text;         ///< JSON on one line, with no line end.
  uint64_t id = 0;          ///< Of a request: its JSON-RPC id, never used before. Else 0.
  std::string_view method;  ///< Empty for a response.
  bool stateless = false;   ///< Of the generation of 2026-07-28, which has no session.
  /// For HTTP: `MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*`, as far as they apply, made from
  /// `text` and ready to send. `Mcp-Session-Id` is the transport's own business.
  http::Headers headers;
};

/// Why a request, or a whole connection, came to nothing.
struct Fault {
  decide::Reason reason;
  std::string words;  ///< Our own, in lower case, for the agent and the log: "the server exited with status 1".
};

/// Hears what comes from one connection. A transport calls it from the event loop only, never from within a call to the
/// Connection or to Connect. It may call the Connection, but does not destroy it during a call.
class Receiver {
 public:
  /// One line, JSON body or event, of at most jsonrpc::kMaxMessageBytes, unchecked and unscrubbed. `request` is the id
  /// of the request in whose HTTP reply it came, or 0.
  virtual void on_message(std::string_view text, uint64_t request) = 0;

  /// This request will get no response, and the connection goes on. Ignored for one that has had its response.
  virtual void on_failed(uint64_t request, Fault fault) = 0;

  /// The process has gone or broken the framing, or the remote session has expired. Nothing follows.
  virtual void on_closed(Fault fault) = 0;

 protected:
  ~Receiver() = default;
};

/// One process of a local server, or one session with a remote one. Destroying it ends that.
class Connection {
 public:
  virtual ~Connection() = default;

  /// Queues a message, also while the server is still starting. Messages reach the server in order, and at most once.
  virtual void send(Outgoing message) = 0;

  /// Nothing more is wanted for this request: over HTTP, close its reply. The broker has just sent
  /// `notifications/cancelled`, which an HTTP transport drops if it is `stateless`.
  virtual void abandon(uint64_t request) = 0;

  /// The bytes that are queued and not yet taken by the server.
  virtual size_t unsent() const = 0;
};

/// Never null, and never blocks: a failure to start comes through on_closed(). The broker opens one connection for each
/// client's session and one for all stateless requests, each on first use, and keeps at most kMaxConnections to a
/// server. After on_closed() it opens another when one is next needed.
using Connect = std::function<std::unique_ptr<Connection>(const policy::McpServer& server, Receiver& receiver)>;

inline constexpr size_t kMaxConnections = 8;

}  // namespace sandboxctl::mcp
