#pragma once

#include <deque>
#include <map>
#include <memory>

#include "mcp/admission.h"
#include "mcp/headers.h"
#include "mcp/outlet.h"
#include "mcp/server.h"

namespace sandboxctl::mcp {

/// One connection to a server and the requests on it: those of one client, or the stateless ones of many. The server
/// sees only ids of the session's own making. If the connection is lost, what was sent on it fails, and the next
/// request opens another.
class Session {
 public:
  static constexpr size_t kMaxRequests = 1024;
  /// Nothing is added to this many bytes that the server has not read.
  static constexpr size_t kMaxUnsent = 2 * jsonrpc::kMaxMessageBytes;

  /// For what a server should answer without doing any work, its start included. Or the server's timeout, if less.
  static constexpr std::chrono::seconds kHousekeepingPatience{60};

  /// A server that sends more than this in one window, apart from responses, is flooding.
  static constexpr std::chrono::seconds kFloodWindow{10};
  static constexpr size_t kFloodMessages = 10'000;
  static constexpr size_t kFloodBytes = size_t{64} << 20;

  Session(Server& server, std::string id);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const std::string& id() const { return id_; }

  /// A request from a client. `outlet` gets one answer for it, perhaps during this call. `footprint` is
  /// that of its text, and `headers` is null unless it came by HTTP.
  void request(Message message, size_t footprint, Outlet& outlet, const http::Headers* headers);

  /// A notification or a response from a client. A refusal is on record.
  std::optional<Refusal> accept(Message message);

  /// Takes what the server says of its own accord. It replaces any other, which is answered.
  void attend(Outlet& outlet);
  /// The client has gone. What it asked for is withdrawn, unless it was sent in a session that goes on.
  void forget(const Outlet& outlet);
  /// Fails all that is outstanding, and closes the connection.
  void end();

  /// Call it a few times a second.
  void tick();

  bool is_initialized() const { return !version_.empty(); }
  bool is_attended() const { return attendant_ != nullptr; }
  bool is_busy() const { return !requests_.empty() || own_; }
  /// Whether a request is outstanding that will end by itself, as a subscription does not.
  bool owes_an_answer() const;
  bool is_connected() const { return link_ != nullptr; }
  Uptime last_used() const { return last_used_; }
  /// Only while it is not busy.
  void disconnect();

 private:
  class Link;

  struct Request {
    enum class Stage { kWaiting, kAsking, kSent };

    explicit Request(http::Budget& memory) : share(memory) {}
    bool is(std::string_view method) const { return admitted.method->name == method; }

    Value client_id;
    Outlet* outlet = nullptr;
    Admitted admitted;
    http::Budget::Share share;
    Stage stage = Stage::kWaiting;
    std::optional<Uptime> deadline;
    bool lost_a_connection = false;
    std::optional<decide::Permit> permit;
    std::vector<decide::Permit> answers;  ///< For its `inputResponses`, until they are sent.
    size_t bytes_sent = 0;

    // Of a tool call.
    const Server::Tool* tool = nullptr;
    std::optional<http::Headers> headers;
    uint64_t after = 0;     ///< A listing that starts with a higher id than this has looked since it came.
    std::string arguments;  ///< As text, once they are judged.
    bool wants_task = false;
    std::unique_ptr<decide::Consent> consent;
  };
  using Requests = std::map<uint64_t, Request>;

  /// What a server offers of the tools that the policy lists. A null definition is one that is not as pinned.
  struct Listing {
    Object meta;  ///< It may offer other tools to other clients.
    uint64_t first_id = 0;
    uint64_t epoch = 0;
    Uptime finished{};
    size_t pages = 0;
    bool awaits_identity = false;  ///< It has all its pages, and the server has been asked what it is.
    std::map<const Server::Tool*, const Server::Definition*> tools;
  };

  /// A request of the session's own: the next page of `listing`, or without one the `initialize` of a new connection.
  struct OwnRequest {
    uint64_t id;
    Uptime deadline;
    std::optional<Listing> listing;
  };

  /// A request of the server's, with the client.
  struct Asked {
    Value server_id;
    std::string method;
  };

  // In session.cc: the connection.
  Connection& connection();
  void pump();
  bool get_ready();
  void send(const Message& message, uint64_t id, bool stateless, const Method* method = nullptr,
            const std::vector<Mirror>* more = nullptr);
  void ask_server(std::string_view method, Object parameters, std::optional<Listing> listing);
  void lose_connection(const Fault& fault);
  void fail_waiting(const Fault& fault);
  Uptime patience(bool housekeeping) const;

  // In session_endings.cc.
  void fail(uint64_t id, const Fault& fault);
  void refuse(uint64_t id, Refusal refusal);
  void cancel(uint64_t id);
  void tell_cancelled(uint64_t id, const Request& request);
  void finish(uint64_t id, const Message* response, Outlet::Ending ending, decide::McpEffect effect);

  // In session_requests.cc: from the client to the server.
  std::optional<Refusal> check_standing(Request& request);
  void advance(uint64_t id, Request& request);
  void advance_call(uint64_t id, Request& request);
  const Listing* listing_for(const Request& request);
  void forward(uint64_t id, Request& request, const std::vector<Mirror>* more);
  std::optional<Refusal> accept_response(Message response);
  decide::Decision<decide::Permit> judge_other(std::string_view method, const Object& parameters);
  decide::Decision<> judge_answers(Request& request);

  // In session_replies.cc: from the server to the client.
  void hear(std::string_view text, uint64_t related);
  bool is_flood(size_t size);
  void hear_junk(const jsonrpc::Malformed& junk, uint64_t related);
  void hear_response(uint64_t id, Request& request, Message response);
  void hear_request(Message request, uint64_t related);
  void hear_notification(Message notification, uint64_t related);
  Request* sent_request(const Value* id);
  void pass_on(Message message, const Request* about, bool prefers_a_request);

  // In session_housekeeping.cc.
  void hear_own_response(Message response);
  void hear_identity(const Message& response);
  void finish_listing();
  Object identify(const Object* info);
  std::optional<Fault> rebuild_housekeeping(const Request& request, Object& result);
  Object filter_tools(Object& result);

  Server& server_;
  Commons& commons_;
  const std::string id_;
  Uptime last_used_;
  uint64_t last_id_ = 0;

  // The handshake, kept for the next connection.
  Object initialize_;
  std::string version_;
  bool client_is_ready_ = false;
  enum class Handshake { kNone, kUnderWay, kDone } handshake_ = Handshake::kNone;
  bool is_identified_ = false;  ///< The server has said on this connection what it is.

  Requests requests_;
  std::optional<OwnRequest> own_;
  std::optional<Listing> listing_;
  std::map<uint64_t, Asked> asked_;
  Outlet* attendant_ = nullptr;
  std::deque<std::string> backlog_;  ///< For an attendant that has not come yet.

  Uptime window_start_{};
  size_t window_messages_ = 0;
  size_t window_bytes_ = 0;

  std::unique_ptr<Link> link_;
  std::vector<std::unique_ptr<Link>> lost_links_;  ///< One may be calling us.
  http::Loop::Timer burial_;
};

/// The fault of a server that breaks the protocol.
inline Fault breach(std::string words) { return {decide::Reason::kUpstreamProtocol, std::move(words)}; }

/// About how much memory a request with this text takes until it is answered.
size_t footprint_of(std::string_view text);

/// The JSON-RPC error for a refusal.
Message error_message(Value id, const Refusal& refusal);

}  // namespace sandboxctl::mcp
