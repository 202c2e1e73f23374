#pragma once

#include <functional>
#include <map>

#include "http/stream.h"
#include "mcp/outlet.h"
#include "mcp/session.h"

namespace sandboxctl::mcp {

/// The declared servers, by name. Each is set up on first use.
class Servers {
 public:
  Servers(Commons& commons, Settings settings) : commons_(commons), settings_(std::move(settings)) {}

  Commons& commons() const { return commons_; }

  /// Null if it is not declared.
  Server* find(std::string_view name);
  /// The same, with a refusal on record.
  decide::Decision<Server*> need(std::string_view name);

  void tick();

 private:
  Commons& commons_;
  const Settings settings_;
  std::map<std::string, Server, std::less<>> servers_;
};

/// What is spoken on one connection from the sandbox.
class Client : public Outlet {
 public:
  /// A client that leaves more than this unread is cut off.
  static constexpr size_t kMaxUnread = 4 * jsonrpc::kMaxMessageBytes;

  /// All three outlive it. `wake` has advance() called from the event loop.
  Client(Servers& servers, http::Stream& stream, std::function<void()> wake)
      : servers_(servers), stream_(stream), wake_(std::move(wake)), output_share_(servers.commons().memory) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  /// Does all that can be done now. False when the connection is finished.
  virtual bool advance() = 0;
  virtual void tick() {}

 protected:
  /// Sends what it can. False once the client takes no more, or has left too much unread.
  bool flush();

  /// The error for some text that is not a message, which this puts on record.
  static Message refuse_text(Server& server, const jsonrpc::Malformed& fault);

  Servers& servers() const { return servers_; }
  http::Stream& stream() const { return stream_; }
  void wake() const { wake_(); }

 private:
  Servers& servers_;
  http::Stream& stream_;
  std::function<void()> wake_;
  http::Budget::Share output_share_;
  bool broken_ = false;
};

/// MCP's Streamable HTTP transport, over HTTP/1.1. `listener` is the stream's.
std::unique_ptr<Client> http_client(Servers& servers, http::Stream& stream, http::Listener& listener,
                                    std::function<void()> wake);

/// The greeting of address.h, and then MCP's stdio transport.
std::unique_ptr<Client> line_client(Servers& servers, http::Stream& stream, std::function<void()> wake);

}  // namespace sandboxctl::mcp
