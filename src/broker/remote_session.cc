#include "broker/remote_session.h"

#include <algorithm>

#include "base/text.h"
#include "gateway/json_scanner.h"

namespace sandboxctl::broker {
namespace {

using decide::Reason;

constexpr std::chrono::milliseconds kUsualRetry{1000};
constexpr std::chrono::milliseconds kShortestRetry{50};
constexpr unsigned kMaxFruitlessConnections = 3;
constexpr size_t kMaxSessionIdBytes = 4096;

/// The memory for all of a session's unfinished replies. A small one is let through whatever the others take.
constexpr size_t kMaxHeldBytes = size_t{256} << 20;
constexpr size_t kSmallReplyBytes = size_t{64} << 10;

std::string_view header_value(const http::Headers& headers, std::string_view name) {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& one) { return equals_ignoring_case(one.name, name); });
  return found == headers.end() ? std::string_view() : std::string_view(found->value);
}

bool is_response(std::string_view text) {
  bool versioned = false;
  bool answers = false;
  gateway::JsonScanner scanner([&](gateway::JsonScanner::Path path, const gateway::JsonScanner::Value&) {
    if (path.size() != 1) return;
    versioned = versioned || path[0] == "jsonrpc";
    answers = answers || path[0] == "result" || path[0] == "error";
  });
  scanner.feed(text);
  return versioned && answers;
}

mcp::Fault fault_for_status(unsigned status) {
  std::string_view hint;
  if (status == 401 || status == 403) hint = "; ask the operator to check the server's `capability`";
  if (status / 100 == 3) hint = ", and redirects are not followed; ask the operator to check the server's `url`";
  if (status == 404 || status == 405) hint = "; ask the operator to check that its `url` speaks Streamable HTTP";
  return {Reason::kUpstreamProtocol, strf("the server answered with HTTP status {}{}", status, hint)};
}

mcp::Fault fault_for_denial(const decide::Denial& denial) {
  std::string words = denial.remedy.empty() ? denial.message : strf("{} {}", denial.message, denial.remedy);
  if (words.ends_with('.')) words.pop_back();
  return {denial.reason, std::move(words)};
}

mcp::Fault reply_too_long() {
  return {Reason::kUpstreamProtocol, strf("the server sent a message over {} MiB", jsonrpc::kMaxMessageBytes >> 20)};
}

}  // namespace

RemoteSession::~RemoteSession() {
  if (!session_.empty() && !closed_) server_.end_session(session_headers());
}

http::Headers RemoteSession::session_headers() const {
  http::Headers headers;
  if (!session_.empty()) headers.push_back({"Mcp-Session-Id", session_});
  if (!version_.empty()) headers.push_back({"MCP-Protocol-Version", version_});
  return headers;
}

void RemoteSession::send(mcp::Outgoing message) {
  // Without a session, closing the reply is what cancels.
  if (closed_ || (message.stateless && message.method == "notifications/cancelled")) return;
  Kind kind = message.id != 0 ? Kind::kRequest : Kind::kNotice;
  if (message.method == "initialize") kind = Kind::kInitialize;
  if (message.method == "notifications/initialized") kind = Kind::kInitialized;
  message.method = {};
  unsent_ += message.text.size();
  queue_.push_back({kind, std::move(message)});
  send_next();
}

void RemoteSession::send_next() {
  if (leading_ != 0 || queue_.empty() || closed_) return;
  auto [kind, message] = std::move(queue_.front());
  queue_.pop_front();
  unsent_ -= message.text.size();
  const uint64_t number = leading_ = ++last_flight_;
  Flight& flight = *(flights_[number] = std::make_shared<Flight>(Flight{kind, message.id, message.stateless}));
  if (message.id == 0)
    flight.timer = server_.loop().after(RemoteServer::kPatience, [this, number] { land(number, {}); });
  if (!message.stateless) {
    if (const auto version = header_value(message.headers, "mcp-protocol-version"); !version.empty())
      version_ = version;
    if (!session_.empty()) message.headers.push_back({"Mcp-Session-Id", session_});
  }
  open(number, "POST", std::move(message.headers), std::move(message.text));
}

void RemoteSession::open(uint64_t number, std::string method, http::Headers headers, std::string body) {
  flights_.at(number)->http = server_.request(std::move(method), std::move(headers), std::move(body),
                                              std::bind_front(&RemoteSession::hear, this, number));
}

void RemoteSession::listen(uint64_t number) {
  Flight& flight = *flights_.at(number);
  flight.events.resume();
  http::Headers headers = session_headers();
  if (!flight.events.last_id().empty()) headers.push_back({"Last-Event-ID", flight.events.last_id()});
  open(number, "GET", std::move(headers), {});
}

void RemoteSession::abandon(uint64_t request) {
  std::erase_if(queue_, [&](const Queued& queued) {
    if (queued.message.id == request) unsent_ -= queued.message.text.size();
    return queued.message.id == request;
  });
  const auto found = std::ranges::find_if(flights_, [&](const auto& one) { return one.second->request == request; });
  if (found != flights_.end()) land(found->first, {});
}

void RemoteSession::hear(uint64_t number, gateway::OwnRequest::News news) {
  const std::shared_ptr<Flight> flight = flights_.at(number);  // The receiver may abandon it.
  if (news.denial) return land(number, fault_for_denial(*news.denial));
  if (news.head && news.head->status == 404 && !flight->stateless && !session_.empty() &&
      flight->kind != Kind::kListening) {
    closed_ = true;
    flights_.clear();
    return receiver_.on_closed({Reason::kUpstreamClosed, "the server has ended the session"});
  }
  auto fault = news.head ? take_head(*flight, *news.head) : std::nullopt;
  // A request may take minutes to get even the head of its reply, so what follows waits only until it has left.
  if (!fault && number == leading_ && (news.head || (flight->kind == Kind::kRequest && flight->http->is_sent()))) {
    leading_ = 0;
    send_next();
  }
  if (!fault) fault = take_data(*flight, news.data);
  if (!flights_.contains(number)) return;
  if (fault) return land(number, std::move(fault));
  if (news.ended) take_end(number, *flight, news.cut);
}

std::optional<mcp::Fault> RemoteSession::take_head(Flight& flight, const http::ResponseHead& head) {
  flight.status = head.status;
  const bool succeeded = head.status / 100 == 2;
  flight.streams = succeeded && to_lower(header_value(head.headers, "content-type")).starts_with("text/event-stream");
  if (!flight.streams && head.body.length.value_or(0) > jsonrpc::kMaxMessageBytes) return reply_too_long();
  if (succeeded && flight.kind == Kind::kInitialize) {
    const std::string_view id = header_value(head.headers, "mcp-session-id");
    if (id.size() > kMaxSessionIdBytes || std::ranges::any_of(id, [](char c) { return c <= ' ' || c > '~'; })) {
      return mcp::Fault{Reason::kUpstreamProtocol, "the server's session id is too long, or is not visible ASCII"};
    }
    if (!id.empty()) session_ = id;
  }
  if (succeeded && flight.kind == Kind::kInitialized) {
    flights_[++last_flight_] = std::make_shared<Flight>(Flight{Kind::kListening});
    listen(last_flight_);
  }
  return std::nullopt;
}

std::optional<mcp::Fault> RemoteSession::take_data(Flight& flight, std::string_view data) {
  if (flight.held() > kSmallReplyBytes) {
    size_t held = 0;
    for (const auto& [number, other] : flights_) held += other->held();
    if (held > kMaxHeldBytes)
      return mcp::Fault{Reason::kUpstreamProtocol, "the server has too many large replies under way"};
  }
  if (!flight.streams) {
    if (flight.body.size() + data.size() > jsonrpc::kMaxMessageBytes) return reply_too_long();
    flight.body += data;
    return std::nullopt;
  }
  const std::string before = flight.events.last_id();
  if (!flight.events.feed(data, [&](std::string_view text) { deliver(flight, text); })) return reply_too_long();
  if (flight.events.last_id() != before) flight.fruitless = 0;
  return std::nullopt;
}

void RemoteSession::deliver(Flight& flight, std::string_view text) {
  flight.fruitless = 0;
  // Only a stream that could be resumed needs to know.
  if (flight.request != 0 && !flight.events.last_id().empty() && is_response(text)) flight.answered = true;
  receiver_.on_message(text, flight.request);
}

void RemoteSession::take_end(uint64_t number, Flight& flight, bool cut) {
  const bool resumable =
      flight.request != 0 && !flight.stateless && !flight.answered && !flight.events.last_id().empty();
  if (flight.streams && (resumable || flight.kind == Kind::kListening) &&
      ++flight.fruitless <= kMaxFruitlessConnections) {
    flight.http.reset();
    const auto delay = std::max(flight.events.retry().value_or(kUsualRetry), kShortestRetry);
    flight.timer = server_.loop().after(delay, [this, number] { listen(number); });
    return;
  }
  const bool succeeded = flight.status / 100 == 2;
  if (flight.request != 0 && !cut && !flight.body.empty() && (succeeded || is_response(flight.body))) {
    receiver_.on_message(flight.body, flight.request);
  }
  land(number, succeeded || cut ? mcp::Fault{Reason::kUpstreamClosed, "the server's reply ended without a response"}
                                : fault_for_status(flight.status));
}

void RemoteSession::land(uint64_t number, std::optional<mcp::Fault> fault) {
  const auto flight = flights_.extract(number);
  if (!flight) return;
  flight.mapped()->http.reset();
  if (number == leading_) leading_ = 0;
  send_next();
  if (fault && flight.mapped()->request != 0) receiver_.on_failed(flight.mapped()->request, *std::move(fault));
}

}  // namespace sandboxctl::broker
