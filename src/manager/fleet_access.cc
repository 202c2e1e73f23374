// The tokens that lead into a sandbox.

#include <openssl/crypto.h>

#include <algorithm>
#include <set>

#include "base/random.h"
#include "base/text.h"
#include "manager/fleet.h"

namespace sandboxctl::manager {
namespace {

bool is_same_token(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

/// Whether it was new there.
bool add_once(std::vector<std::string>& ids, const std::string& id) {
  if (std::ranges::count(ids, id) > 0) return false;
  ids.push_back(id);
  return true;
}

api::Refused bad_token() {
  return api::refuse(401, "bad_token", "the sandbox was not found, or the access token is not its own");
}

}  // namespace

Roll::Tokens Fleet::tokens_of(const SandboxRecord& record) const {
  const auto token = [&](std::string_view use) {
    return parts_.token_key.of(strf("{} {} {}", use, record.info.id, record.token_seed)).str();
  };
  return {token("access"), token("traffic")};
}

void Fleet::renew_tokens(Member& member) const {
  constexpr size_t kSeedBytes = 16;
  if (member.record.token_seed.empty()) member.record.token_seed = to_hex(random_bytes(kSeedBytes));
  member.tokens = tokens_of(member.record);
}

// Nothing is stored before another key is given the tokens. Until then, the stored holders still name the revoked key.
void Fleet::cut_off(Member& member) {
  member.record.token_seed.clear();
  member.record.holders.clear();
  renew_tokens(member);
  if (member.phase == Phase::kRunning) member.supervised->tell(hosted::DropGuests{});
}

api::Outcome<> Fleet::check_holders(Member& member) {
  for (const std::string& id : member.record.holders) {
    const auto key = TRY(api::or_internal(parts_.storage.key_with_id(id)));
    if (key && !key->revoked) continue;
    cut_off(member);
    break;
  }
  return {};
}

// A new request finds by itself that a key is revoked, or that its record has gone. This ends the streams that are
// open.
Result<> Fleet::act_on_revocations() {
  const std::vector<KeyRecord> keys = TRY(parts_.storage.keys());
  std::set<std::string_view> live;
  for (const KeyRecord& key : keys) {
    if (!key.revoked) live.insert(key.id);
  }
  const auto is_live = [&](const std::string& holder) { return live.contains(holder); };
  for (auto& [id, member] : members_) {
    if (member.phase == Phase::kRunning && !std::ranges::all_of(member.record.holders, is_live)) cut_off(member);
  }
  return {};
}

// An admin who only looks gets no token, and so can still approve what the sandbox asks.
api::Outcome<api::Ticket> Fleet::ticket_for(const api::Caller& caller, Member& member, bool takes_part) {
  SandboxRecord& record = member.record;
  if (!takes_part && caller.role != api::Role::kAgent && std::ranges::count(record.drivers, caller.key_id) == 0) {
    return api::Ticket{record.info};
  }
  TRY(check_holders(member));
  SandboxRecord next = record;
  add_once(next.drivers, caller.key_id);
  if (add_once(next.holders, caller.key_id)) {
    TRY(api::or_internal(parts_.storage.put_sandbox(next, Storage::Survives::kCrash)));
    record = std::move(next);
  }
  return api::Ticket{record.info, member.tokens.access, member.tokens.traffic};
}

api::Outcome<std::string> Fleet::find_by_proof(const std::string& id, const std::function<bool(const Tokens&)>& fits) {
  const auto [first, last] = id.empty() ? std::pair(members_.begin(), members_.end()) : members_.equal_range(id);
  for (auto entry = first; entry != last; ++entry) {
    Member& member = entry->second;
    if (!member.is_visible() || !fits(member.tokens)) continue;
    TRY(check_holders(member));
    if (fits(member.tokens)) return entry->first;
  }
  return parts_.peers != nullptr ? find_shared_by_proof(id, fits) : bad_token();
}

// This only finds the way. The replica that has the sandbox checks the proof again, and the holders' keys.
api::Outcome<std::string> Fleet::find_shared_by_proof(const std::string& id,
                                                      const std::function<bool(const Tokens&)>& fits) {
  const auto& shared = parts_.peers->sandboxes();
  const auto [first, last] = id.empty() ? std::pair(shared.begin(), shared.end()) : shared.equal_range(id);
  for (auto entry = first; entry != last; ++entry) {
    if (!members_.contains(entry->first) && fits(tokens_of(entry->second.record))) return entry->first;
  }
  return bad_token();
}

api::Outcome<api::Entered> Fleet::enter_by_token(const api::EnterSandbox& request, Fd* connection) {
  if (request.id.empty()) return bad_token();
  TRY(find_by_proof(request.id, [&](const Tokens& tokens) {
    const std::string_view given = request.token.reveal();
    return is_same_token(given, tokens.access) || (request.for_port && is_same_token(given, tokens.traffic));
  }));
  return enter(request.id, connection);
}

api::Outcome<api::Entered> Fleet::enter(const std::string& id, Fd* connection) {
  if (const SharedSandbox* shared = find_shared(id)) {
    const std::string keeper = keeper_of(id);
    if (keeper.empty() || shared->record.info.state != api::State::kRunning) return refusal_for_paused();
    return api::refuse(421, api::kServeElsewhere, keeper);
  }
  const auto found = members_.find(id);
  if (found == members_.end() || !found->second.is_visible()) return bad_token();
  const Member& member = found->second;
  if (member.phase != Phase::kRunning) return refusal_for_paused();
  if (connection != nullptr) {
    if (member.supervised->is_behind())
      return api::refuse(429, "sandbox_busy", "the sandbox is not answering; try again");
    FdPair ends = TRY(api::or_internal(make_socket_pair()));
    member.supervised->tell(hosted::AddGuest{}, std::move(ends.second));
    *connection = std::move(ends.first);
  }
  return api::Entered{member.record.info.run, member.record.variables};
}

}  // namespace sandboxctl::manager
