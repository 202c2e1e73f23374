#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "credentials/lease.h"
#include "credentials/secret_index.h"
#include "decide/decider.h"
#include "policy/policy.h"

namespace sandboxctl::credentials {

/// A secret and the way to send it. Borrowed for the length of the callback: inject it there, and keep neither.
struct Credential {
  const policy::Injection* injection;
  const Lease* lease;
  const Clock* clock;  ///< For the date of a signature.
};

/// The broker's side of credentials: the leases of one run. For one thread; it never blocks.
class Leases {
 public:
  /// Sends a request to the supervisor. The answer comes later, through deliver().
  using Send = std::function<Result<>(const LeaseRequest&)>;

  /// On failure the request must not be sent. The error's message is fit for the sandbox and the log.
  using Callback = std::move_only_function<void(Result<Credential>)>;

  /// Only the names, audiences and injections of `credentials` are used. `decider` and `clock` must outlive this.
  Leases(policy::Credentials credentials, decide::Decider& decider, const Clock& clock, Send send);

  /// Calls `callback` exactly once: before returning if a lease is live or none can be had, else from deliver() or
  /// fail_overdue(). Callers that wait for the same capability and host share one request. A lease near its end is
  /// still used while its successor is fetched, and a source that failed is left alone for a second. Each request to
  /// the supervisor is first decided and recorded as `credential:issue`. Call this once the upstream's certificate is
  /// verified. The callback may call it again.
  /// `asker` is the principal whose request needs it, if that is not the agent.
  void acquire(const std::string& capability, const names::HostName& host, Callback callback,
               decide::Decider* asker = nullptr);

  /// The host has answered 401. The secret may have been replaced or revoked at its source, so its lease ends here,
  /// unless that is so new that the source would only say the same again.
  void note_rejected(std::string_view capability, const names::HostName& host);

  /// Ends every lease in hand, so that the next use of each is decided afresh.
  void end_all();

  /// How `capability` is sent, or null if the policy has none of that name.
  const policy::Injection* injection_of(std::string_view capability) const;

  /// Takes the supervisor's answer. One that nothing waits for is dropped.
  void deliver(LeaseAnswer answer);

  /// Fails the requests that have gone unanswered for 30 seconds, as when a file is on a hung mount. Call it every
  /// few seconds.
  void fail_overdue();

  /// Every secret leased so far, expired ones included, for a Scrubber.
  const SecretIndex& secrets() const { return secrets_; }

 private:
  /// A request that the supervisor has yet to answer.
  struct Pending {
    uint64_t id;
    decide::Permit permit;
    Uptime deadline;
    std::vector<Callback> waiting;
  };

  /// All that is known of one capability for one host.
  struct Slot {
    const policy::Capability* capability;
    Lease lease{};
    std::optional<Pending> pending;
    Uptime leased_at{};
    Uptime ask_from{};  ///< When the lease is due for renewal, or a failed source may be tried again.
    std::string failure;
  };

  Result<Slot*> slot_for(const std::string& capability, const names::HostName& host);
  Result<> ask(Slot& slot, const names::HostName& host, decide::Decider& asker);
  Result<> accept(Slot& slot, Lease lease);
  void conclude(Slot& slot, const Result<>& outcome);

  policy::Credentials credentials_;
  decide::Decider& decider_;
  const Clock& clock_;
  Send send_;
  std::map<std::pair<std::string, names::HostName>, Slot> slots_;
  uint64_t last_id_ = 0;
  std::set<uint64_t> unanswered_;  ///< Overdue ones too: the supervisor is still at work on them.
  SecretIndex secrets_;
};

}  // namespace sandboxctl::credentials
