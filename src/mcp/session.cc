// A session's connection, and its clock.

#include "mcp/session.h"

#include <algorithm>

namespace sandboxctl::mcp {

using decide::Reason;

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
  is_identified_ = false;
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

Connection& Session::connection() { return link_->connection(); }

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
  const bool stateless = listing && !listing->meta.empty() && method != "initialize";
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

}  // namespace sandboxctl::mcp
