#include "replicas/undertaker.h"

#include <algorithm>

#include "manager/log.h"

namespace sandboxctl::replicas {

void Undertaker::attend_to(const std::vector<clerk::Lease>& silent, const std::set<std::string>& named) {
  std::erase_if(dead_, [&](const std::string& replica) { return !named.contains(replica); });
  to_revoke_.clear();
  for (const clerk::Lease& lease : silent) {
    lease.version.empty() ? declare_dead(lease.replica) : to_revoke_.push_back(lease);
  }
  if (!clerk_.is_busy()) go_on();
}

void Undertaker::declare_dead(const std::string& replica) {
  if (!dead_.insert(replica).second) return;
  manager::log_line(strf("the replica {} has not renewed its lease, and its sandboxes are being taken over", replica));
  to_clear_.insert(replica);
  const auto found = view_.replicas.find(replica);
  if (found == view_.replicas.end()) return;
  // Its successor may have the same address.
  const names::Endpoint& place = found->second.endpoint;
  const auto is_there = [&](const auto& other) {
    return !is_dead(other.first) && other.second.endpoint.address == place.address &&
           other.second.endpoint.port == place.port;
  };
  if (std::ranges::none_of(view_.replicas, is_there)) relay_.drop(place);
}

void Undertaker::go_on() {
  if (!to_revoke_.empty()) {
    const clerk::Lease lease = std::move(to_revoke_.back());
    to_revoke_.pop_back();
    take_step(lease.replica, clerk::Revoke{lease}, [this, replica = lease.replica] {
      declare_dead(replica);
      go_on();
    });
  } else if (!to_clear_.empty()) {
    const std::string replica = *to_clear_.begin();
    take_step(replica, clerk::EndPods{replica}, [this, replica] {
      take_step(replica, clerk::Remove{record_name(kReplicaKind, replica)}, [this, replica] {
        to_clear_.erase(replica);
        go_on();
      });
    });
  } else {
    clerk_.dismiss();
  }
}

// After a failure, the next roster brings another try.
void Undertaker::take_step(const std::string& replica, const clerk::Order& order, std::function<void()> then) {
  clerk_.post(order, [replica, then = std::move(then)](const Result<clerk::Answer>& done) {
    if (done || done.error().errnum == ENOENT) return then();
    if (done.error().errnum != EEXIST) manager::log_error("cannot clear up after the replica " + replica, done.error());
  });
}

}  // namespace sandboxctl::replicas
