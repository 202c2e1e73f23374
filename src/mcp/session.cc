// A session's connection, and the ways in which a request ends.

#include "mcp/session.h"

#include <algorithm>

#include "base/text.h"
#include "credentials/scrubber.h"

namespace sandboxctl::mcp {

using decide::Reason;

namespace {

std::string words_of(const decide::Denial& denial) {
  return printable(strf("sandboxctl ({}): {}{}{}", to_string(denial.reason), denial.message,
                        denial.remedy.empty() ? "" : " ", denial.remedy));
}

Object facts_of(const decide::Denial& denial) {
  return {{"reason", to_string(denial.reason)}, {"rule", printable(denial.rule)}};
}

/// A model reads a tool's error, and can act on it. It is seldom shown a protocol's.
Message tool_error(Value id, const decide::Denial& denial, bool stateless) {
  Object result;
  result["content"].emplace_array().emplace_back(Object{{"type", "text"}, {"text", words_of(denial)}});
  result["isError"] = true;
  result["_meta"].emplace_object()["sandboxctl/denied"] = facts_of(denial);
  if (stateless) result["resultType"] = "complete";
  return jsonrpc::result_for(std::move(id), std::move(result));
}

}  // namespace

/// A connection, which can be told to stop calling its session before it is safe to destroy.
class Session::Link final : public Receiver {
 public:
  explicit Link(Session& session)
      : session_(&session), connection_(session.commons_.connect(session.server_.policy(), *this)) {}

  Connection& connection() { return *connection_; }
  void detach() { session_ = nullptr; }

  void on_message(std::string_view text, uint64_t request) override {
    if (Session* session = session_) {
      session->hear(text, request);
      session->pump();
    }
  }

  void on_failed(uint64_t request, Fault fault) override {
    Session* session = session_;
    if (session == nullptr) return;
    if (session->own_ && session->own_->id == request) {
      session->fail_waiting(fault);
    } else if (session->requests_.contains(request)) {
      session->fail(request, fault);
    }
    session->pump();
  }

  void on_closed(Fault fault) override {
    if (Session* session = session_) {
      session->lose_connection(fault);
      session->pump();
    }
  }

 private:
  Session* session_;
  std::unique_ptr<Connection> connection_;
};

Message error_message(Value id, const Refusal& refusal) {
  Object data = facts_of(refusal.denial);
  for (const auto& member : refusal.data) data[member.key()] = member.value();
  return jsonrpc::error_for(std::move(id), refusal.code, words_of(refusal.denial), std::move(data));
}

Session::Session(Server& server, std::string id)
    : server_(server), commons_(server.commons()), id_(std::move(id)), last_used_(commons_.clock.uptime()) {
  server_.enter(*this);
}

Session::~Session() {
  end();
  server_.leave(*this);
}

void Session::attend(Outlet& outlet) {
  if (Outlet* old = std::exchange(attendant_, &outlet)) old->answer({}, {});
  for (const std::string& text : std::exchange(backlog_, {})) outlet.tell(text);
}

void Session::forget(const Outlet& outlet) {
  if (attendant_ == &outlet) attendant_ = nullptr;
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    if (request.outlet != &outlet) continue;
    request.outlet = nullptr;
    if (request.stage != Request::Stage::kSent || request.admitted.stateless) cancel(id);
  }
}

void Session::end() {
  while (!requests_.empty()) cancel(requests_.begin()->first);
  if (Outlet* outlet = std::exchange(attendant_, nullptr)) outlet->answer({}, {});
  disconnect();
}

void Session::disconnect() {
  link_.reset();
  own_.reset();
  listing_.reset();
  asked_.clear();
  backlog_.clear();
  handshake_ = Handshake::kNone;
  window_messages_ = window_bytes_ = 0;
}

bool Session::owes_an_answer() const {
  return std::ranges::any_of(requests_, [](const auto& entry) { return !entry.second.is("subscriptions/listen"); });
}

Uptime Session::patience(bool housekeeping) const {
  const std::chrono::seconds timeout(server_.policy().timeout_seconds);
  return housekeeping ? std::min(timeout, kHousekeepingPatience) : timeout;
}

void Session::tick() {
  const Uptime now = commons_.clock.uptime();
  const auto silence = [&](bool housekeeping) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(patience(housekeeping)).count();
    return Fault{Reason::kUpstreamTimeout, strf("the server did not answer in {} seconds", seconds)};
  };
  bool is_working = false;
  bool is_stuck = false;
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    if (!request.deadline) continue;
    const bool is_sent = request.stage == Request::Stage::kSent;
    if (now < *request.deadline) {
      is_working |= is_sent && request.admitted.is_judged;
    } else if (is_sent) {
      // A server of the older generation may well ignore a discovery.
      is_stuck |= !request.is("server/discover");
      tell_cancelled(id, request);
      fail(id, silence(!request.admitted.is_judged));
    } else if (!link_) {
      fail(id, {Reason::kTooManyConnections, strf("the server is busy with {} other clients", kMaxConnections)});
    }
  }
  // A server that does one thing at a time lists nothing while it works.
  if (own_ && is_working) own_->deadline = now + patience(true);
  if (own_ && now >= own_->deadline) {
    lose_connection(silence(true));
  } else if (is_stuck && !is_working && link_ && server_.policy().is_local()) {
    lose_connection({Reason::kUpstreamTimeout, "the server was stopped, since it did not answer another request"});
  }
  pump();
}

void Session::pump() {
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    if (request.stage != Request::Stage::kWaiting) continue;
    if (!get_ready()) return;
    advance(id, request);
  }
}

bool Session::get_ready() {
  if (!link_) {
    if (!server_.make_room_to_connect()) return false;
    link_ = std::make_unique<Link>(*this);
  }
  if (handshake_ == Handshake::kNone && is_initialized()) {
    handshake_ = Handshake::kUnderWay;
    ask_server("initialize", initialize_, std::nullopt);
  }
  return handshake_ != Handshake::kUnderWay;
}

void Session::send(const Message& message, uint64_t id, bool stateless, const Method* method,
                   const std::vector<Mirror>* more) {
  if (!link_) return;
  Outgoing outgoing{jsonrpc::write(message), id, message.method, stateless};
  if (!server_.policy().is_local()) {
    const std::string_view version = stateless                        ? kStatelessVersion
                                     : message.method == "initialize" ? ""
                                                                      : std::string_view(version_);
    if (!version.empty()) outgoing.headers.push_back({std::string(kVersionHeader), std::string(version)});
    if (stateless) add_headers(outgoing.headers, standard_mirrors(message.method, method, message.body));
    if (stateless && more != nullptr) add_headers(outgoing.headers, *more);
  }
  if (const auto request = requests_.find(id); request != requests_.end())
    request->second.bytes_sent = outgoing.text.size();
  link_->connection().send(std::move(outgoing));
}

void Session::ask_server(std::string_view method, Object parameters, std::optional<Listing> listing) {
  const bool stateless = listing && !listing->meta.empty();
  if (stateless) parameters["_meta"] = listing->meta;
  own_ = {++last_id_, commons_.clock.uptime() + patience(true), std::move(listing)};
  send({Message::Kind::kRequest, last_id_, std::string(method), std::move(parameters)}, last_id_, stateless);
}

// What was never sent can safely wait for another connection, once.
void Session::lose_connection(const Fault& fault) {
  link_->detach();
  lost_links_.push_back(std::move(link_));
  burial_ = commons_.loop.after({}, [this] { lost_links_.clear(); });
  disconnect();
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    if (request.stage == Request::Stage::kAsking) continue;
    if (request.stage == Request::Stage::kSent || std::exchange(request.lost_a_connection, true)) fail(id, fault);
  }
}

void Session::fail_waiting(const Fault& fault) {
  const bool is_handshake = !own_->listing;
  own_.reset();
  for (auto next = requests_.begin(); next != requests_.end();) {
    auto& [id, request] = *next++;
    if (request.stage == Request::Stage::kWaiting && (is_handshake || request.tool != nullptr)) fail(id, fault);
  }
  if (is_handshake) lose_connection(fault);
}

void Session::fail(uint64_t id, const Fault& fault) {
  Request& request = requests_.at(id);
  std::string words = fault.words;
  credentials::scrub(commons_.secrets, words);
  const bool is_sent = request.stage == Request::Stage::kSent;
  Refusal refusal{jsonrpc::kInternalError,
                  {fault.reason, std::string(decide::kBuiltInRule),
                   strf("The request to {} failed: {}.", server_.policy().name, words),
                   is_sent && request.tool != nullptr ? "It may have had its effect, and is not sent again." : ""}};
  if (!is_sent && request.admitted.is_judged) return refuse(id, std::move(refusal));
  if (request.is("initialize")) handshake_ = Handshake::kNone;
  if (!request.admitted.is_judged && !request.is("server/discover")) {
    server_.tell_operator(printable(strf("the MCP server {} failed: {}", server_.policy().name, words)));
  }
  const Message response = request.tool != nullptr && !request.wants_task
                               ? tool_error(request.client_id, refusal.denial, request.admitted.stateless)
                               : error_message(request.client_id, refusal);
  // On a 4xx a client tries the older generation, which is all that such a server may speak.
  const unsigned status = request.is("server/discover") ? 400 : 200;
  finish(id, &response, {status, fault.reason}, {.error = fault.reason, .detail = words});
}

// The refusal is put on record here, unless the request has been before the decider, which it then says by kDenied.
void Session::refuse(uint64_t id, Refusal refusal) {
  Request& request = requests_.at(id);
  const bool is_call = request.is("tools/call");
  if (refusal.code != kDenied) {
    const std::string_view tool = is_call ? jsonrpc::text_at(&request.admitted.parameters, "name") : "";
    refusal.denial = server_.record_refusal(request.admitted.method->name, tool, std::move(refusal.denial));
  }
  const bool as_result =
      is_call && !request.wants_task && (refusal.code == kDenied || refusal.code == jsonrpc::kInternalError);
  const Message response = as_result ? tool_error(request.client_id, refusal.denial, request.admitted.stateless)
                                     : error_message(request.client_id, refusal);
  finish(id, &response, {refusal.code == kHeaderMismatch ? 400U : 200U, refusal.denial.reason},
         {.error = refusal.denial.reason});
}

void Session::tell_cancelled(uint64_t id, const Request& request) {
  if (!link_ || request.is("initialize")) return;
  send({Message::Kind::kNotification, nullptr, "notifications/cancelled", {{"requestId", id}}}, 0,
       request.admitted.stateless);
  link_->connection().abandon(id);
}

void Session::cancel(uint64_t id) {
  Request& request = requests_.at(id);
  if (request.stage == Request::Stage::kSent) {
    tell_cancelled(id, request);
    if (request.is("initialize")) handshake_ = Handshake::kNone;
  } else if (request.tool != nullptr) {
    server_.record_refusal("tools/call", request.tool->policy->name,
                           {Reason::kClientClosed, std::string(decide::kBuiltInRule), "The client withdrew the call."});
  }
  finish(id, nullptr, {}, {.error = Reason::kClientClosed});
}

void Session::finish(uint64_t id, const Message* response, Outlet::Ending ending, decide::McpEffect effect) {
  const auto entry = requests_.extract(id);
  const Request& request = entry.mapped();
  last_used_ = commons_.clock.uptime();
  const std::string text = response != nullptr ? jsonrpc::write(*response) : "";
  // No other event of the loop can come between these two, so the client need not wait for the record of what it got.
  if (request.outlet != nullptr) request.outlet->answer(text, ending);
  if (!request.permit) return;
  if (!effect.error) effect.reply = text;
  effect.bytes_sent = request.bytes_sent;
  effect.microdollars = request.tool != nullptr ? request.tool->policy->microdollars : 0;
  commons_.decider.record_mcp_effect(*request.permit, effect);
}

}  // namespace sandboxctl::mcp
