#include "mcp/server.h"

#include <algorithm>

#include "audit/digest.h"
#include "base/random.h"
#include "base/text.h"
#include "base/wire.h"
#include "credentials/scrubber.h"
#include "mcp/difference.h"
#include "mcp/results.h"
#include "mcp/session.h"

namespace sandboxctl::mcp {
namespace {

constexpr size_t kMaxIssued = 4096;
constexpr size_t kMaxNotices = 32;
constexpr std::string_view kPinAdvice = "once you have reviewed it, run: sandboxctl mcp pin --policy FILE";

std::string digest_of(std::initializer_list<std::string_view> parts) {
  std::string joined;
  for (const std::string_view part : parts) wire::put_bytes(joined, part);
  return std::string(audit::Sha256().add(joined).finish().bytes());
}

/// Of the sessions that pass `test` and are not busy, the one that is least missed: one that no client is attached to
/// before one that has a client, and then the one that was used longest ago.
Session* idlest(const std::list<Session*>& sessions, const auto& test) {
  const auto rank = [](const Session* session) { return std::pair(session->is_attended(), session->last_used()); };
  Session* found = nullptr;
  for (Session* session : sessions) {
    if (!session->is_busy() && test(*session) && (found == nullptr || rank(session) < rank(found))) found = session;
  }
  return found;
}

}  // namespace

Server::Server(Commons& commons, const policy::McpServer& policy, const policy::McpPin* pin)
    : commons_(commons), policy_(policy), pin_(pin), rules_(policy, pin, commons.decider.identity().tenant) {}

Server::~Server() = default;

std::shared_ptr<Session> Server::stateless_session() {
  if (!stateless_) stateless_ = std::make_shared<Session>(*this, "");
  return stateless_;
}

std::shared_ptr<Session> Server::open_session() {
  if (by_id_.size() >= kMaxSessions) {
    const Session* old = idlest(sessions_, [this](const Session& session) { return by_id_.contains(session.id()); });
    if (old == nullptr) return nullptr;
    end_session(old->id());
  }
  const std::string id = to_hex(random_bytes(16));
  return by_id_[id] = std::make_shared<Session>(*this, id);
}

std::shared_ptr<Session> Server::find_session(std::string_view id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void Server::end_session(const std::string& id) {
  if (const auto ended = by_id_.extract(id)) ended.mapped()->end();
}

void Server::tick() {
  for (Session* session : sessions_) session->tick();
}

bool Server::make_room_to_connect() {
  if (std::ranges::count_if(sessions_, &Session::is_connected) < std::ptrdiff_t{kMaxConnections}) return true;
  Session* old = idlest(sessions_, [](const Session& session) { return session.is_connected(); });
  if (old != nullptr) old->disconnect();
  return old != nullptr;
}

const Server::Definition* Server::recognise(const Value& entry) {
  const std::string_view name = jsonrpc::text_at(entry.if_object(), "name");
  const Tool* tool = rules_.listed(name);
  if (tool == nullptr) return nullptr;
  if (tool->definitions.empty()) {
    tell_operator(strf("the MCP tool {}/{} is hidden, since it is not pinned\n{}", policy_.name, name, kPinAdvice));
    return nullptr;
  }
  const auto same = std::ranges::find(tool->definitions, jsonrpc::canonical(entry), &Definition::canonical);
  if (same != tool->definitions.end()) return &*same;
  note_change();
  // Before it is cut to length, which could leave half a secret.
  Object shown = entry.get_object();
  scrub_all(commons_.secrets, shown);
  tell_operator(strf("the MCP tool {}/{} is hidden, since it has changed\n{}\n{}", policy_.name, name,
                     difference(tool->definitions.front().document, shown), kPinAdvice));
  return nullptr;
}

Object Server::check_identity(const Object* info) {
  if (pin_ == nullptr) return {{"name", policy_.name}, {"version", "unpinned"}};
  Object pinned{{"name", printable(pin_->name)}, {"version", printable(pin_->version)}};
  Object stated{{"name", jsonrpc::text_at(info, "name")}, {"version", jsonrpc::text_at(info, "version")}};
  if (jsonrpc::text_at(info, "name") != pin_->name || jsonrpc::text_at(info, "version") != pin_->version) {
    rules_.break_pin("the server gives another name or version");
    scrub_all(commons_.secrets, stated);
    tell_operator(strf("the tools of the MCP server {} are hidden, since it is another build\n{}\n{}", policy_.name,
                       difference(pinned, stated), kPinAdvice));
  }
  return pinned;
}

bool Server::are_pinned_instructions(std::string_view instructions) {
  if (pin_ == nullptr) return false;
  if (instructions == pin_->instructions) return true;
  Object stated{{"instructions", instructions}};
  scrub_all(commons_.secrets, stated);
  tell_operator(strf("the instructions of the MCP server {} are hidden, since they have changed\n{}\n{}", policy_.name,
                     difference(Object{{"instructions", pin_->instructions}}, stated), kPinAdvice));
  return false;
}

bool Server::may_reuse_listing_from(Uptime time) const {
  const Uptime now = commons_.clock.uptime();
  return !policy_.recheck_every_call && now - time < kListingPace &&
         listings_spent_until_ - now > (kSpareListings - 1) * kListingPace;
}

void Server::note_listing() {
  const Uptime now = commons_.clock.uptime();
  listings_spent_until_ =
      std::min<Uptime>(std::max(listings_spent_until_, now) + kListingPace, now + kSpareListings * kListingPace);
}

void Server::note_issued(std::initializer_list<std::string_view> parts) {
  const auto [digest, is_new] = issued_.insert(digest_of(parts));
  if (is_new) issued_in_order_.push_back(*digest);
  if (issued_in_order_.size() <= kMaxIssued) return;
  issued_.erase(issued_in_order_.front());
  issued_in_order_.pop_front();
}

bool Server::was_issued(std::initializer_list<std::string_view> parts) const {
  return issued_.contains(digest_of(parts));
}

void Server::owe_label(const policy::Conditions& source) {
  if (!source.label.empty() && std::ranges::count(owed_, &source) == 0) owed_.push_back(&source);
}

void Server::confer_labels() {
  for (const policy::Conditions* source : std::exchange(owed_, {})) commons_.decider.confer(*source);
}

decide::Denial Server::record_refusal(std::string_view method, std::string_view tool, decide::Denial denial) {
  const decide::McpCall call{.server = policy_.name, .method = method, .tool = tool};
  return commons_.decider.mcp_call(call, std::unexpected(std::move(denial))).error();
}

void Server::tell_operator(std::string text) {
  text.resize(std::min(text.size(), Hub::kMaxNoticeBytes));
  if (told_.size() < kMaxNotices && told_.insert(text).second) commons_.tell_operator(std::move(text));
}

}  // namespace sandboxctl::mcp
