#include "credentials/leases.h"

#include <algorithm>

namespace sandboxctl::credentials {
namespace {

constexpr std::chrono::seconds kAnswerPatience{30};

/// Without it, an agent that retries in a loop would start the source's command as fast as the host can.
constexpr std::chrono::seconds kRestAfterFailure{1};

/// An agent can provoke a 401 at will, and must not have a token minted for each.
constexpr std::chrono::seconds kTrustInNewLease{10};

/// A wildcard audience lets the agent choose how many hosts there are.
constexpr size_t kMaxSlots = 1024;

/// The callbacks of clients that have gone stay until the answer comes.
constexpr size_t kMaxWaiting = 4096;

}  // namespace

Leases::Leases(policy::Credentials credentials, decide::Decider& decider, const Clock& clock, Send send)
    : credentials_(std::move(credentials)), decider_(decider), clock_(clock), send_(std::move(send)) {}

void Leases::acquire(const std::string& capability, const names::HostName& host, Callback callback,
                     decide::Decider* asker) {
  const auto found = slot_for(capability, host);
  if (!found) return callback(fail(found.error().message));
  Slot& slot = **found;

  if (!slot.pending && clock_.uptime() >= slot.ask_from) {
    if (const auto asked = ask(slot, host, asker != nullptr ? *asker : decider_); !asked) {
      slot.failure = asked.error().message;
    }
  }
  if (clock_.uptime() < slot.lease.expiry) return callback(Credential{&slot.capability->inject, &slot.lease, &clock_});
  if (!slot.pending) return callback(fail(slot.failure));
  if (slot.pending->waiting.size() == kMaxWaiting) {
    return callback(fail("too many requests are waiting for it"));
  }
  slot.pending->waiting.push_back(std::move(callback));
}

void Leases::note_rejected(std::string_view capability, const names::HostName& host) {
  const auto found = slots_.find({std::string(capability), host});
  if (found == slots_.end()) return;
  Slot& slot = found->second;
  const Uptime now = clock_.uptime();
  if (now < slot.leased_at + kTrustInNewLease || now >= slot.lease.expiry) return;
  slot.lease.expiry = slot.ask_from = now;
}

void Leases::end_all() {
  const Uptime now = clock_.uptime();
  for (auto& [key, slot] : slots_) {
    if (now < slot.lease.expiry) slot.lease.expiry = slot.ask_from = now;
  }
}

const policy::Injection* Leases::injection_of(std::string_view capability) const {
  const auto found = std::ranges::find(credentials_.capabilities, capability, &policy::Capability::name);
  return found == credentials_.capabilities.end() ? nullptr : &found->inject;
}

Result<Leases::Slot*> Leases::slot_for(const std::string& capability, const names::HostName& host) {
  std::pair key(capability, host);
  if (const auto found = slots_.find(key); found != slots_.end()) return &found->second;

  const auto defined = std::ranges::find(credentials_.capabilities, capability, &policy::Capability::name);
  if (defined == credentials_.capabilities.end()) return fail("the policy has no such capability");
  if (slots_.size() == kMaxSlots) {
    static_assert(kMaxPendingLeases < kMaxSlots, "the slot that goes must have no one waiting");
    slots_.erase(std::ranges::min_element(slots_, {}, [](const auto& entry) {
      return std::pair(entry.second.pending.has_value(), entry.second.lease.expiry);
    }));
  }
  return &slots_.emplace(std::move(key), Slot{&*defined}).first->second;
}

Result<> Leases::ask(Slot& slot, const names::HostName& host, decide::Decider& asker) {
  if (unanswered_.size() == kMaxPendingLeases) return fail("too many leases are being fetched");
  const auto permit = asker.credential_issue(*slot.capability, host, credentials_.max_ttl);
  if (!permit) {
    slot.lease = {};  // A refusal, unlike a source that is down, also ends the lease in hand.
    return fail(permit.error().message);
  }
  slot.pending = Pending{++last_id_, *permit, clock_.uptime() + kAnswerPatience};
  if (const auto sent = send_({last_id_, slot.capability->name, host})) {
    unanswered_.insert(last_id_);
  } else {
    conclude(slot, fail("the supervisor cannot be reached"));
  }
  return {};
}

void Leases::deliver(LeaseAnswer answer) {
  unanswered_.erase(answer.id);
  for (auto& [key, slot] : slots_) {
    if (!slot.pending || slot.pending->id != answer.id) continue;
    if (auto* lease = std::get_if<Lease>(&answer.outcome)) return conclude(slot, accept(slot, std::move(*lease)));
    return conclude(slot, fail(std::get<NoLease>(answer.outcome).cause));
  }
}

void Leases::fail_overdue() {
  const Uptime now = clock_.uptime();
  const auto overdue = [&](const auto& entry) { return entry.second.pending && entry.second.pending->deadline <= now; };
  // The search starts afresh each time, since a callback may add and remove slots.
  for (auto found = std::ranges::find_if(slots_, overdue); found != slots_.end();
       found = std::ranges::find_if(slots_, overdue)) {
    conclude(found->second, fail(strf("its source gave no answer within {} seconds", kAnswerPatience.count())));
  }
}

Result<> Leases::accept(Slot& slot, Lease lease) {
  const Uptime now = clock_.uptime();
  lease.expiry = std::min(lease.expiry, now + credentials_.max_ttl);
  if (lease.expiry <= now) return fail("its lease ended before it arrived");
  TRY(secrets_.add(lease.secret));  // What cannot be scrubbed is never sent.
  if (!lease.session_token.empty()) TRY(secrets_.add(lease.session_token));
  slot.ask_from = lease.expiry - (lease.expiry - now) / 5;
  slot.leased_at = now;
  slot.lease = std::move(lease);
  return {};
}

void Leases::conclude(Slot& slot, const Result<>& outcome) {
  Pending pending = *std::exchange(slot.pending, std::nullopt);
  decide::Effect effect;
  if (!outcome) {
    slot.failure = outcome.error().message;
    slot.ask_from = clock_.uptime() + kRestAfterFailure;
    effect = {.error = decide::Reason::kCredentialUnavailable, .detail = slot.failure};
  }
  decider_.record_effect(pending.permit, effect);

  // A callback may call acquire(), which may drop this slot.
  const policy::Capability& capability = *slot.capability;
  const Lease lease = slot.lease.clone();
  for (Callback& callback : pending.waiting) {
    if (outcome && clock_.uptime() < lease.expiry) {
      callback(Credential{&capability.inject, &lease, &clock_});
    } else {
      callback(fail(outcome ? "its lease has ended" : outcome.error().message));
    }
  }
}

}  // namespace sandboxctl::credentials
