#include "oversight/sessions.h"

#include "audit/digest.h"
#include "base/random.h"
#include "base/text.h"
#include "oversight/kit.h"

namespace sandboxctl::oversight {
namespace {

constexpr std::string_view kTokenPrefix = "session_";

std::string token_hash(std::string_view token) { return audit::Sha256().add(token).finish().str(); }

}  // namespace

bool Sessions::is_token(std::string_view secret) { return secret.starts_with(kTokenPrefix); }

bool Sessions::has_ended(const Session& session) const {
  const std::chrono::nanoseconds now = shelf_->now();
  return now - session.opened >= api::kSessionLifetime || now - session.used >= api::kSessionIdleTime;
}

Result<Secret> Sessions::open(const std::string& key_id) {
  std::multimap<std::chrono::nanoseconds, std::string> own;
  for (const auto& [hash, session] : shelf_->all()) {
    if (has_ended(session)) {
      TRY(shelf_->remove(hash));
    } else if (session.key_id == key_id) {
      own.emplace(session.used, hash);
    }
  }
  for (; own.size() >= kMaxForKey; own.erase(own.begin())) TRY(shelf_->remove(own.begin()->second));

  Secret token(std::string(kTokenPrefix) + to_hex(random_bytes(32)));
  TRY(shelf_->add(token_hash(token.reveal()), {key_id, shelf_->now(), shelf_->now()}));
  return token;
}

Result<> Sessions::close(std::string_view token) { return shelf_->remove(token_hash(token)); }

std::optional<std::string> Sessions::use(std::string_view token) {
  if (!is_token(token)) return std::nullopt;
  const std::string hash = token_hash(token);
  const auto session = shelf_->find(hash);
  if (!session || has_ended(*session)) return std::nullopt;
  shelf_->touch(hash);
  return session->key_id;
}

void add_sessions(manager::Manager& manager) {
  const Parts& parts = manager.parts();
  const auto sessions = std::make_shared<Sessions>(parts.peers != nullptr ? make_shared_shelf(parts.state, parts.clock)
                                                                          : make_own_shelf(parts.clock));
  manager.add_login([sessions](std::string_view secret) { return sessions->use(secret); });
  manager.add_simple<api::OpenSession>(
      [sessions, &manager](const api::Caller&, const api::OpenSession& request) -> api::Outcome<Secret> {
        if (Sessions::is_token(request.key.reveal())) {
          return api::refuse(403, "key_required", "a session cannot open another; sign in with an API key");
        }
        return api::or_internal(sessions->open(TRY(manager.authenticate(request.key)).key_id));
      });
  manager.add_simple<api::CloseSession>(
      [sessions](const api::Caller&, const api::CloseSession& request) -> api::Outcome<api::Done> {
        TRY(api::or_internal(sessions->close(request.token.reveal())));
        return api::Done{};
      });
}

}  // namespace sandboxctl::oversight
