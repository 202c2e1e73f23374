#include "front/exchange.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "front/inquiry.h"
#include "front/replica_requests.h"
#include "front/target.h"
#include "http/server_connection.h"

namespace sandboxctl::front {
namespace {

using EventKind = http::Event::Kind;

/// A client that has shut its output is either gone or a tool such as nc, which waits for a prompt answer.
constexpr std::chrono::seconds kHalfClosedPatience{5};

std::string_view reason_for(unsigned status) {
  constexpr std::pair<unsigned, std::string_view> kReasons[] = {{101, "Switching Protocols"},
                                                                {200, "OK"},
                                                                {201, "Created"},
                                                                {204, "No Content"},
                                                                {302, "Found"},
                                                                {400, "Bad Request"},
                                                                {401, "Unauthorized"},
                                                                {403, "Forbidden"},
                                                                {404, "Not Found"},
                                                                {405, "Method Not Allowed"},
                                                                {408, "Request Timeout"},
                                                                {409, "Conflict"},
                                                                {413, "Content Too Large"},
                                                                {421, "Misdirected Request"},
                                                                {429, "Too Many Requests"},
                                                                {431, "Request Header Fields Too Large"},
                                                                {500, "Internal Server Error"},
                                                                {501, "Not Implemented"},
                                                                {502, "Bad Gateway"},
                                                                {503, "Service Unavailable"}};
  for (const auto& [number, words] : kReasons) {
    if (number == status) return words;
  }
  return "Status";
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) {
    const size_t length = utf8_sequence_length(text);
    valid += length > 0 ? text.substr(0, length) : "\xef\xbf\xbd";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

void add_unless_there(http::Headers& headers, std::string_view name, std::string_view value) {
  const auto is_it = [&](const http::Header& header) { return equals_ignoring_case(header.name, name); };
  if (std::ranges::none_of(headers, is_it)) headers.push_back({std::string(name), std::string(value)});
}

}  // namespace

Exchange::Exchange(Parts parts, http::RequestHead head) : parts_(parts), head_(std::move(head)) {
  const std::string_view rest = std::string_view(head_.target).substr(path().size());
  if (!rest.empty()) query_ = parse_query(rest.substr(1)).value_or(std::vector<api::Pair>());
}

Exchange::~Exchange() {
  ended_ = true;
  ready_.reset();
  with_body_ = nullptr;
  questions_.clear();
  while (!kept_.empty()) {
    const auto last = std::move(kept_.back());
    kept_.pop_back();
  }
}

std::string_view Exchange::path() const { return std::string_view(head_.target).substr(0, head_.target.find('?')); }

std::optional<std::string_view> Exchange::header(std::string_view name) const {
  for (const http::Header& one : head_.headers) {
    if (equals_ignoring_case(one.name, name)) return one.value;
  }
  return std::nullopt;
}

std::optional<std::string_view> Exchange::query(std::string_view name) const {
  const auto found = std::ranges::find(query_, name, &api::Pair::name);
  return found != query_.end() ? std::optional<std::string_view>(found->value) : std::nullopt;
}

const std::string& Exchange::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters_, name, &api::Pair::name);
  CHECK(found != parameters_.end());
  return found->value;
}

void Exchange::read_body(size_t limit, std::function<void(std::string)> then) {
  body_limit_ = limit;
  with_body_ = std::move(then);
  wake();
}

void Exchange::collect_body() {
  for (;;) {
    if (std::max<uint64_t>(body_.size(), head_.body.length.value_or(0)) > body_limit_) {
      parts_.client.close_after_reply();
      return refuse({413, "request_too_large", strf("the request's body is over {} bytes", body_limit_)});
    }
    const http::Event event = read();
    if (event.kind == EventKind::kNothing) return;
    if (event.kind == EventKind::kEnd) return std::exchange(with_body_, nullptr)(std::move(body_));
    body_ += event.data;
  }
}

http::Event Exchange::read() {
  if (ended_) return {};
  if (body_ended_) return {EventKind::kEnd};
  if (parts_.client.awaits_continue()) {
    parts_.client.send_continue();
    flush();
  }
  const http::Event event = parts_.client.read_body();
  awaits_body_ = event.kind == EventKind::kNothing;
  bytes_moved_ += event.data.size();
  switch (event.kind) {
    case EventKind::kNothing:
    case EventKind::kData: return event;
    case EventKind::kEnd:
      body_ended_ = true;
      wake();  // To start watching for the client's leaving.
      return event;
    default: refuse({400, "malformed_request", "the request's body is malformed or cut short"}); return {};
  }
}

void Exchange::on_ready(std::function<void()> ready) {
  ready_ = std::make_shared<std::function<void()>>(std::move(ready));
  wake();
}

void Exchange::inquire(const std::string& replica, std::string_view name, std::string body,
                       ManagerLink::RawCallback then) {
  const uint64_t number = ++last_question_;
  const auto hear = [this, number, then = std::move(then)](api::Outcome<std::string> answer, Fd descriptor) {
    questions_.erase(number);
    if (has_ended()) return;
    if (answer || answer.error().code != api::kServeElsewhere) return then(std::move(answer), std::move(descriptor));
    pass_to_replica(parts_.loop, *this, answer.error().message);
  };
  api::Question question{0, std::string(name), key_.clone(), std::move(body)};
  questions_[number] = std::make_shared<Inquiry>(parts_.loop, parts_.manager, replica, std::move(question), hear);
}

void Exchange::reply(unsigned status, http::Headers headers, std::string_view body) {
  add_unless_there(headers, "Cache-Control", "no-store");
  add_unless_there(headers, "X-Content-Type-Options", "nosniff");
  if (ended_) return;
  if (has_sent_head()) return cut();
  const bool has_body = status != 204 && status != 304;
  status_ = status;
  parts_.client.send_head({status, std::string(reason_for(status)), std::move(headers),
                           has_body ? http::Body{true, body.size()} : http::Body{}});
  parts_.client.send_data(body);
  send_end();
}

void Exchange::reply_json(unsigned status, const boost::json::value& body, http::Headers headers) {
  add_unless_there(headers, "Content-Type", "application/json");
  reply(status, std::move(headers), as_utf8(boost::json::serialize(body)));
}

void Exchange::refuse(const api::Refusal& refusal) {
  http::Headers headers;
  if (refusal.status == 401) headers.push_back({"WWW-Authenticate", "Bearer"});
  reply_json(refusal.status,
             boost::json::object{{"code", refusal.status}, {"error_code", refusal.code}, {"message", refusal.message}},
             std::move(headers));
}

void Exchange::send_head(http::ResponseHead head) {
  if (ended_) return;
  CHECK(!has_sent_head());
  if (head.reason.empty()) head.reason = reason_for(head.status);
  status_ = head.status;
  parts_.client.send_head(head);
  flush();
}

void Exchange::send_data(std::string_view data) {
  if (ended_) return;
  bytes_moved_ += data.size();
  parts_.client.send_data(data);
  flush();
}

void Exchange::send_end(const http::Headers& trailers) {
  if (ended_) return;
  parts_.client.send_end(trailers);
  flush();
  ended_ = true;
  wake();
}

void Exchange::cut() {
  if (std::exchange(ended_, true)) return;
  parts_.client.cut();
  wake();
}

bool Exchange::has_room() const { return !ended_ && parts_.client.has_room(); }

http::Stream& Exchange::upgraded() {
  CHECK(status_ == 101);
  return *parts_.client.own_stream();
}

void Exchange::flush() {
  if (!parts_.client.flush()) cut();
}

void Exchange::wake() {
  waking_ = parts_.loop.after({}, [this] { parts_.connection.on_ready(); });
}

bool Exchange::client_is_present() {
  if (status_ == 101) return true;
  if (!head_.body.follows && !body_ended_) body_ended_ = parts_.client.read_body().kind == EventKind::kEnd;
  if (!body_ended_) return true;
  const auto peer = parts_.client.peer();
  if (peer != http::Downstream::Peer::kHalfClosed) return peer == http::Downstream::Peer::kPresent;
  if (has_sent_head()) return false;
  if (!half_closed_) half_closed_ = parts_.loop.after(kHalfClosedPatience, [this] { cut(); });
  return true;
}

bool Exchange::advance() {
  if (!ended_) flush();
  if (!ended_ && with_body_) collect_body();
  if (const auto ready = ready_; ready && !ended_) (*ready)();
  if (!ended_ && !client_is_present()) cut();
  return !ended_;
}

}  // namespace sandboxctl::front
