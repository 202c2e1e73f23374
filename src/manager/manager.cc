#include "manager/manager.h"

#include <algorithm>

#include "manager/keys.h"
#include "supervisor/threads.h"

namespace sandboxctl::manager {
namespace {

constexpr size_t kMaxBackgroundJobs = 64;

/// Whether a refusal may come only of this replica's not having seen what another has just recorded. None of these
/// follows a change that would be made twice.
bool may_be_out_of_date(const api::Refusal& refusal, int retries) {
  constexpr int kMostRetriesOfClaim = 5;
  constexpr std::array<std::string_view, 5> kCodes = {"bad_key", "bad_token", "unauthenticated", "no_such_sandbox",
                                                      "sandbox_paused"};
  if (refusal.code == kSandboxMoving) return retries < kMostRetriesOfClaim;
  return retries == 0 && std::ranges::count(kCodes, refusal.code) > 0;
}

}  // namespace

struct Manager::Attempt {
  api::Question question;
  RawReply reply;
  int retries = 0;
};

void Manager::add_entry(std::string_view name, api::Roles roles, bool needs_current_records, RawHandler handler) {
  CHECK(table_.emplace(name, Entry{roles, needs_current_records, std::move(handler)}).second);
}

api::Outcome<> Manager::in_background(std::function<std::function<void()>()> work) {
  const auto busy = api::refuse(429, "server_busy", "the server has too much under way; try again");
  if (parts_.jobs.running() >= kMaxBackgroundJobs) return busy;
  const auto started = parts_.jobs.start([work = std::move(work)]() mutable -> supervisor::Jobs::Sequel {
    auto sequel = work();
    // What the work holds is let go on the manager's thread, since that may send a Reply.
    return [sequel = std::move(sequel), held = std::move(work)]() -> Result<> {
      if (sequel) sequel();
      return {};
    };
  });
  if (!started) return busy;
  return {};
}

api::Outcome<api::Caller> Manager::authenticate(const Secret& secret) {
  auto key = TRY(api::or_internal(parts_.storage.key_with_hash(hash_of_key(secret.reveal()))));
  for (const Login& login : logins_) {
    if (key) break;
    if (const auto id = login(secret.reveal())) key = TRY(api::or_internal(parts_.storage.key_with_id(*id)));
  }
  if (!key || key->revoked) return api::refuse(401, "bad_key", "the API key is unknown, or has been revoked");
  return api::Caller{key->id, key->tenant, key->role};
}

void Manager::answer(const api::Question& question, RawReply reply) {
  if (parts_.peers == nullptr) return answer_at_once(question, std::move(reply));
  const auto attempt = std::make_shared<Attempt>(
      Attempt{{question.id, question.name, question.key.clone(), question.body}, std::move(reply)});
  const auto entry = table_.find(question.name);
  const bool must_wait = entry != table_.end() && entry->second.needs_current_records;
  must_wait ? retry_when_current(attempt) : answer_as_replica(attempt);
}

void Manager::retry_when_current(const std::shared_ptr<Attempt>& attempt) {
  ++attempt->retries;
  const auto waits =
      parts_.peers->when_current(attempt->question.body.size(), [this, attempt] { answer_as_replica(attempt); });
  if (!waits) attempt->reply(api::Refused(waits.error()), Fd());
}

void Manager::answer_as_replica(const std::shared_ptr<Attempt>& attempt) {
  // A process that was stopped finds questions waiting before it looks at the time.
  if (const auto held = parts_.peers->check_lease(); !held) {
    return attempt->reply(api::refuse(503, "lease_lost", "this replica is stopping; try again"), Fd());
  }
  const auto is_answered = std::make_shared<bool>(false);
  answer_at_once(attempt->question, [this, attempt, is_answered](api::Outcome<std::string> outcome, Fd descriptor) {
    if (std::exchange(*is_answered, true)) return;
    if (!outcome && may_be_out_of_date(outcome.error(), attempt->retries)) return retry_when_current(attempt);
    attempt->reply(std::move(outcome), std::move(descriptor));
  });
}

void Manager::answer_at_once(const api::Question& question, RawReply reply) {
  const auto entry = table_.find(question.name);
  const auto caller = [&]() -> api::Outcome<api::Caller> {
    if (entry == table_.end()) return api::refuse(501, "not_supported", "the manager has no such request");
    if (!entry->second.roles.needs_key()) return api::Caller();
    api::Caller found = TRY(authenticate(question.key));
    TRY(api::check_role(found.role, entry->second.roles));
    return found;
  }();
  if (!caller) return reply(api::Refused(caller.error()), Fd());
  entry->second.handler(*caller, question.body, std::move(reply));
}

}  // namespace sandboxctl::manager
