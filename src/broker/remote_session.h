#pragma once

#include <deque>
#include <map>

#include "broker/event_stream.h"
#include "broker/remote_server.h"

namespace sandboxctl::broker {

/// The client's side of MCP's Streamable HTTP transport. Each message is one POST, which is never made twice. A stream
/// that the server closes early is resumed with a GET, where the generation allows that and its events have ids.
class RemoteSession final : public mcp::Connection {
 public:
  RemoteSession(RemoteServer& server, mcp::Receiver& receiver) : server_(server), receiver_(receiver) {}
  RemoteSession(const RemoteSession&) = delete;
  RemoteSession& operator=(const RemoteSession&) = delete;
  ~RemoteSession() override;

  void send(mcp::Outgoing message) override;
  void abandon(uint64_t request) override;
  size_t unsent() const override { return unsent_; }

 private:
  enum class Kind { kRequest, kInitialize, kNotice, kInitialized, kListening };

  struct Queued {
    Kind kind;
    mcp::Outgoing message;
  };

  /// One message and all that comes back for it, or the stream on which the server speaks unasked.
  struct Flight {
    Kind kind;
    uint64_t request = 0;
    bool stateless = false;
    std::unique_ptr<gateway::OwnRequest> http;
    http::Loop::Timer timer;
    unsigned status = 0;
    bool streams = false;
    bool answered = false;
    unsigned fruitless = 0;  // Connections in a row that brought no event.
    std::string body;
    EventStream events{jsonrpc::kMaxMessageBytes};

    size_t held() const { return body.capacity() + events.held(); }
  };

  void send_next();
  void open(uint64_t number, std::string method, http::Headers headers, std::string body);
  void listen(uint64_t number);
  void hear(uint64_t number, gateway::OwnRequest::News news);
  std::optional<mcp::Fault> take_head(Flight& flight, const http::ResponseHead& head);
  std::optional<mcp::Fault> take_data(Flight& flight, std::string_view data);
  void deliver(Flight& flight, std::string_view text);
  void take_end(uint64_t number, Flight& flight, bool cut);
  void land(uint64_t number, std::optional<mcp::Fault> fault);
  http::Headers session_headers() const;

  RemoteServer& server_;
  mcp::Receiver& receiver_;
  std::deque<Queued> queue_;
  size_t unsent_ = 0;
  std::map<uint64_t, std::shared_ptr<Flight>> flights_;
  uint64_t last_flight_ = 0;
  uint64_t leading_ = 0;  // The flight for which the queue waits, so that messages arrive in order.
  std::string session_;
  std::string version_;
  bool closed_ = false;
};

}  // namespace sandboxctl::broker
