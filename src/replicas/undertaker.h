#pragma once

#include <set>

#include "replicas/mirror.h"
#include "replicas/relay_process.h"

namespace sandboxctl::replicas {

/// Clears up after dead replicas, in steps that any other can repeat: it revokes the lease, which fails if that has
/// been renewed after all; deletes the pods; and last removes the replica's record.
class Undertaker {
 public:
  /// The references outlive it.
  Undertaker(Clerk::Parts parts, const View& view, RelayProcess& relay) : clerk_(parts), view_(view), relay_(relay) {}

  /// `silent` is from a Vigil, and `named` is what that was given.
  void attend_to(const std::vector<clerk::Lease>& silent, const std::set<std::string>& named);

  /// Whether its lease is revoked, so that its sandboxes may be taken over.
  bool is_dead(const std::string& replica) const { return dead_.contains(replica); }

 private:
  void declare_dead(const std::string& replica);
  void go_on();
  void take_step(const std::string& replica, const clerk::Order& order, std::function<void()> then);

  Clerk clerk_;
  const View& view_;
  RelayProcess& relay_;
  std::vector<clerk::Lease> to_revoke_;
  std::set<std::string> dead_;
  std::set<std::string> to_clear_;
};

}  // namespace sandboxctl::replicas
