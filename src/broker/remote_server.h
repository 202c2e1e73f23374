#pragma once

#include <list>

#include "gateway/own_request.h"
#include "mcp/connection.h"
#include "policy/mcp_url.h"

namespace sandboxctl::broker {

/// A remote MCP server, by way of its own principal's gateway.
class RemoteServer {
 public:
  /// How long the server has to take a notification, or the end of a session.
  static constexpr std::chrono::seconds kPatience{10};

  /// `loop` and `services` outlive it, and it outlives its connections. `on_idle` is called when is_idle() may hold.
  RemoteServer(http::Loop& loop, gateway::Services& services, policy::McpUrl url, std::function<void()> on_idle)
      : loop_(loop), services_(services), url_(std::move(url)), on_idle_(std::move(on_idle)) {}

  /// One session of Streamable HTTP, or the way for stateless requests.
  std::unique_ptr<mcp::Connection> connect(mcp::Receiver& receiver);

  /// Whether no session is still being ended.
  bool is_idle() const { return farewells_.empty(); }

  // For its connections.
  http::Loop& loop() const { return loop_; }
  std::unique_ptr<gateway::OwnRequest> request(std::string method, http::Headers headers, std::string body,
                                               std::function<void(gateway::OwnRequest::News)> hear);
  void end_session(http::Headers headers);

 private:
  struct Farewell {
    std::unique_ptr<gateway::OwnRequest> request;
    http::Loop::Timer patience;
  };

  http::Loop& loop_;
  gateway::Services& services_;
  policy::McpUrl url_;
  std::function<void()> on_idle_;
  std::list<Farewell> farewells_;
};

}  // namespace sandboxctl::broker
