#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>

#include "decide/mcp_rules.h"
#include "http/budget.h"
#include "mcp/admission.h"
#include "mcp/hub.h"

namespace sandboxctl::mcp {

class Session;

/// What all of a hub's servers and clients share.
struct Commons : Hub::Wiring {
  /// For messages from clients that are not yet with a server, and those to clients that are not yet read.
  http::Budget memory{size_t{512} << 20};
};

/// All that is known of one declared server, across its clients' sessions.
class Server {
 public:
  using Tool = decide::McpRules::Tool;
  using Definition = decide::McpRules::Definition;

  static constexpr size_t kMaxSessions = 256;

  /// Every call is preceded by a listing of the tools, until calls come so fast that they have used up kSpareListings.
  /// One is earned back in each kListingPace, and until then a listing that is younger than that will do.
  static constexpr std::chrono::milliseconds kListingPace{250};
  static constexpr int kSpareListings = 16;

  /// All three outlive it. `pin` may be null.
  Server(Commons& commons, const policy::McpServer& policy, const policy::McpPin* pin);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  Commons& commons() const { return commons_; }
  const policy::McpServer& policy() const { return policy_; }
  decide::McpRules& rules() { return rules_; }

  /// The session of all stateless requests over HTTP.
  std::shared_ptr<Session> stateless_session();
  /// A session with an id, for HTTP. With kMaxSessions open, it ends the one that has been idle longest; null if none
  /// is.
  std::shared_ptr<Session> open_session();
  std::shared_ptr<Session> find_session(std::string_view id) const;
  void end_session(const std::string& id);

  /// Every Session is entered here for its lifetime.
  void enter(Session& session) { sessions_.push_back(&session); }
  void leave(Session& session) { sessions_.remove(&session); }
  void tick();

  /// Whether another connection may be opened. To make room, it closes that of the session that has been idle longest.
  bool make_room_to_connect();

  /// The pinned definition that an entry of tools/list equals. Otherwise null, and the operator is told, if it is of a
  /// tool that the policy lists.
  const Definition* recognise(const Value& entry);

  /// The name and version for a client to see. Breaks the pin if `info` has others than it.
  Object check_identity(const Object* info);
  bool has_pinned_identity() const { return pin_ != nullptr && !(pin_->name.empty() && pin_->version.empty()); }
  /// Whether these are the instructions that were pinned.
  bool are_pinned_instructions(std::string_view instructions);

  /// Goes up whenever a listing that was made earlier must not be used again.
  uint64_t epoch() const { return epoch_; }
  void note_change() { ++epoch_; }
  bool may_reuse_listing_from(Uptime time) const;
  void note_listing();

  /// A client may send back only the cursors and request states that came from this server, since the rest would be a
  /// way to it that nothing judges.
  void note_issued(std::initializer_list<std::string_view> parts);
  bool was_issued(std::initializer_list<std::string_view> parts) const;

  /// Once a labelled tool has been called, whatever the server says next could hold its result.
  void owe_label(const policy::Conditions& source);
  void confer_labels();

  /// Puts a refusal on record, and gives it as it was recorded.
  decide::Denial record_refusal(std::string_view method, std::string_view tool, decide::Denial denial);

  /// Each text once, and only so many.
  void tell_operator(std::string text);

 private:
  Commons& commons_;
  const policy::McpServer& policy_;
  const policy::McpPin* pin_;
  decide::McpRules rules_;
  uint64_t epoch_ = 0;
  Uptime listings_spent_until_{};
  std::set<std::string> issued_;
  std::deque<std::string> issued_in_order_;
  std::vector<const policy::Conditions*> owed_;
  std::set<std::string> told_;
  std::list<Session*> sessions_;
  std::shared_ptr<Session> stateless_;
  std::map<std::string, std::shared_ptr<Session>, std::less<>> by_id_;
};

}  // namespace sandboxctl::mcp
