// The server's side of Streamable HTTP, in both generations.

#include <algorithm>

#include "base/text.h"
#include "http/server_connection.h"
#include "mcp/client.h"
#include "names/address.h"

namespace sandboxctl::mcp {
namespace {

constexpr std::string_view kPathPrefix = "/mcp/";

/// Clients give up on a reply that stays silent for minutes, so a slow one becomes a stream with comments in it.
constexpr std::chrono::seconds kKeepAlive{15};

std::string phrase_for(unsigned status) {
  switch (status) {
    case 200: return "OK";
    case 202: return "Accepted";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 413: return "Content Too Large";
    case 415: return "Unsupported Media Type";
    case 503: return "Service Unavailable";
    default: return "Bad Request";
  }
}

/// A page in a browser inside the sandbox can point its own name at any address, but cannot drop that name.
bool names_no_site(std::string_view authority) {
  if (const size_t colon = authority.rfind(':'); colon != std::string_view::npos && !authority.ends_with(']')) {
    authority = authority.substr(0, colon);
  }
  return authority == "localhost" || authority == "[::1]" || names::IpAddress::parse(authority);
}

bool is_from_a_site(const http::Headers& headers) {
  const auto host = sole_header(headers, "Host");
  const auto origin = sole_header(headers, "Origin");
  return (host && !names_no_site(*host)) || (origin && *origin != strf("http://{}", host.value_or("")));
}

bool accepts_events(const http::Headers& headers) {
  return std::ranges::any_of(http::list_members(headers, "accept"), [](std::string_view type) {
    return type.starts_with("text/event-stream") || type.starts_with("*/*");
  });
}

class HttpClient final : public Client {
 public:
  HttpClient(Servers& servers, http::Stream& stream, http::Listener& listener, std::function<void()> wake)
      : Client(servers, stream, std::move(wake)),
        connection_(servers.commons().loop, stream, listener),
        share_(servers.commons().memory) {}
  ~HttpClient() override { leave_session(); }

  bool advance() override {
    for (;;) {
      if (!flush()) return false;
      if (stage_ == Stage::kAnswering) return connection_.peer() == http::Downstream::Peer::kPresent;
      if (stage_ == Stage::kBody) {
        const http::Event event = connection_.read_body();
        if (event.kind == http::Event::Kind::kNothing) return true;
        if (event.kind != http::Event::Kind::kData && event.kind != http::Event::Kind::kEnd) return false;
        event.kind == http::Event::Kind::kData ? gather(event.data) : dispatch();
        continue;
      }
      leave_session();
      const auto next = connection_.next_request();
      if (next == http::ServerConnection::Next::kWait) return true;
      if (next == http::ServerConnection::Next::kFinished) return false;
      begin(next == http::ServerConnection::Next::kRequest);
    }
  }

  void tick() override {
    if (stage_ != Stage::kAnswering || now() - last_sent_ < kKeepAlive || !takes_events_ || is_opening_) return;
    send_event(":\n\n", "", "");
  }

  bool tell(std::string_view text) override {
    if (!takes_events_ || is_opening_ || stage_ != Stage::kAnswering) return false;
    send_event("event: message\ndata: ", text, "\n\n");
    return true;
  }

  void answer(std::string_view text, Ending ending) override {
    if (is_streaming_ || (text.empty() && takes_events_)) {
      text.empty() ? send_event("", "", "") : send_event("event: message\ndata: ", text, "\n\n");
      connection_.send_end({});
    } else {
      send_whole(text.empty() ? 202 : ending.status, text, ending.reason);
    }
    stage_ = Stage::kHead;
    flush();
    wake();
  }

 private:
  enum class Stage { kHead, kBody, kAnswering };

  Uptime now() const { return servers().commons().clock.uptime(); }

  void leave_session() {
    const auto session = std::exchange(session_, nullptr);
    if (!session) return;
    session->forget(*this);
    if (std::exchange(is_opening_, false) && !session->is_initialized()) server_->end_session(session->id());
  }

  void send_whole(unsigned status, std::string_view text, std::optional<decide::Reason> reason = {}) {
    http::ResponseHead head{status, phrase_for(status), {}, {!text.empty(), text.size()}};
    if (!text.empty()) head.headers.push_back({"Content-Type", "application/json"});
    if (reason) head.headers.push_back({"x-sandbox-denied", std::string(to_string(*reason))});
    if (status == 405) head.headers.push_back({"Allow", "POST"});
    if (is_opening_ && session_->is_initialized())
      head.headers.push_back({std::string(kSessionHeader), session_->id()});
    connection_.send_head(head);
    connection_.send_data(text);
    connection_.send_end({});
    stage_ = Stage::kHead;
  }

  void send_event(std::string_view before, std::string_view text, std::string_view after) {
    if (!std::exchange(is_streaming_, true)) {
      connection_.send_head(
          {200, "OK", {{"Content-Type", "text/event-stream"}, {"Cache-Control", "no-cache"}}, {true}});
    }
    if (flush()) connection_.send_data(strf("{}{}{}", before, text, after));
    last_sent_ = now();
    if (!flush()) wake();
  }

  void send_error(unsigned status, Value id, const Refusal& refusal) {
    send_whole(status, jsonrpc::write(error_message(std::move(id), refusal)), refusal.denial.reason);
  }

  void refuse(unsigned status, std::string message, const Message* about = nullptr) {
    Refusal refusal = malformed(jsonrpc::kInvalidRequest, std::move(message));
    if (server_ != nullptr)
      refusal.denial = server_->record_refusal(about != nullptr ? std::string_view(about->method) : "", "",
                                               std::move(refusal.denial));
    send_error(status, about != nullptr ? about->id : Value(), refusal);
  }

  void begin(bool is_well_formed) {
    is_streaming_ = false;
    server_ = nullptr;
    if (!is_well_formed) return refuse(400, "The request is not well-formed HTTP/1.1, or too large or too slow.");
    const http::RequestHead& head = connection_.request();
    std::string_view name = std::string_view(head.target).substr(0, head.target.find('?'));
    if (name.starts_with(kPathPrefix)) name.remove_prefix(kPathPrefix.size());
    if (name.ends_with('/')) name.remove_suffix(1);
    auto server = servers().need(name);
    if (!server) return send_error(404, nullptr, {jsonrpc::kInvalidRequest, std::move(server).error()});
    server_ = *server;
    if (is_from_a_site(head.headers)) return refuse(403, "The request comes from a web page.");
    takes_events_ = accepts_events(head.headers);

    if (head.method != "POST" &&
        !((head.method == "GET" || head.method == "DELETE") && sole_header(head.headers, kSessionHeader))) {
      return send_whole(405, "");
    }
    if (head.body.length > jsonrpc::kMaxMessageBytes) return refuse_length();
    connection_.send_continue();
    stage_ = Stage::kBody;
  }

  void refuse_length() {
    drop_body();
    connection_.close_after_reply();
    send_whole(413, jsonrpc::write(refuse_text(*server_, jsonrpc::too_long())), decide::Reason::kRequestTooLarge);
  }

  void drop_body() {
    std::string().swap(body_);
    share_.release();
  }

  void gather(std::string_view data) {
    if (body_.size() + data.size() > jsonrpc::kMaxMessageBytes) return refuse_length();
    if (share_.grow_to(body_.size() + data.size())) return void(body_ += data);
    drop_body();
    connection_.close_after_reply();
    refuse(503, "Too many large messages are under way.");
  }

  /// False once it has refused the request.
  bool join_session(const Message* message) {
    const http::Headers& headers = connection_.request().headers;
    const auto id = sole_header(headers, kSessionHeader);
    const auto version = sole_header(headers, kVersionHeader);
    if (message != nullptr && is_stateless(*message, &headers)) {
      session_ = server_->stateless_session();
    } else if (message != nullptr && message->kind == Message::Kind::kRequest && message->method == "initialize" &&
               !id) {
      session_ = server_->open_session();
      is_opening_ = session_ != nullptr;
      if (!session_) refuse(503, "Too many sessions are busy.", message);
    } else if (!id || (version && !is_session_version(*version))) {
      refuse(
          400,
          id ? "That version of the protocol is not supported." : "It has no Mcp-Session-Id. Start with `initialize`.",
          message);
    } else if (session_ = server_->find_session(*id); !session_) {
      send_error(404, nullptr,
                 malformed(jsonrpc::kInvalidRequest, "The session has ended. Start another with `initialize`."));
    }
    return session_ != nullptr;
  }

  void dispatch() {
    last_sent_ = now();
    const std::string& method = connection_.request().method;
    if (method == "POST") return post();
    drop_body();
    if (!join_session(nullptr)) return;
    if (method == "DELETE") {
      server_->end_session(session_->id());
      return send_whole(200, "");
    }
    stage_ = Stage::kAnswering;
    takes_events_ = true;
    send_event(":\n\n", "", "");
    session_->attend(*this);
  }

  void post() {
    auto message = jsonrpc::parse_message(body_, jsonrpc::Reading::kJudged);
    const size_t footprint = footprint_of(body_);
    drop_body();
    if (!message) {
      const auto reason =
          message.error().past_limit ? decide::Reason::kRequestTooLarge : decide::Reason::kMalformedRequest;
      return send_whole(400, jsonrpc::write(refuse_text(*server_, message.error())), reason);
    }
    if (!join_session(&*message)) return;
    if (message->kind == Message::Kind::kRequest) {
      stage_ = Stage::kAnswering;
      return session_->request(*std::move(message), footprint, *this, &connection_.request().headers);
    }
    const auto refusal = session_->accept(*std::move(message));
    refusal ? send_error(refusal->code == kDenied ? 403 : 400, nullptr, *refusal) : send_whole(202, "");
  }

  http::ServerConnection connection_;
  http::Budget::Share share_;
  Stage stage_ = Stage::kHead;

  // Of the current request.
  Server* server_ = nullptr;
  std::shared_ptr<Session> session_;
  std::string body_;
  bool takes_events_ = false;
  bool is_streaming_ = false;
  bool is_opening_ = false;  // Its reply's head names the session, so that must wait for the result.
  Uptime last_sent_{};
};

}  // namespace

std::unique_ptr<Client> http_client(Servers& servers, http::Stream& stream, http::Listener& listener,
                                    std::function<void()> wake) {
  return std::make_unique<HttpClient>(servers, stream, listener, std::move(wake));
}

}  // namespace sandboxctl::mcp
