#pragma once

#include <map>
#include <set>

#include "base/clock.h"
#include "clerk/protocol.h"

namespace sandboxctl::replicas {

/// Tells which replicas have been silent for the whole of their lease. It goes by when this replica saw each lease
/// change, so machines' clocks need not agree on the time.
class Vigil {
 public:
  /// No lease is taken to be shorter than `least`.
  explicit Vigil(std::chrono::seconds least) : least_(least) {}

  /// `leases` were read at some time between `asked` and `answered`. `named` are the replicas that records name. One
  /// whose lease has gone gets the same time as a silent one, and is given with no version.
  std::vector<clerk::Lease> observe(const std::vector<clerk::Lease>& leases, const std::set<std::string>& named,
                                    Uptime asked, Uptime answered);

 private:
  struct Seen {
    std::string version;
    Uptime since{};
    std::chrono::seconds duration{};
  };

  std::chrono::seconds least_;
  std::map<std::string, Seen> seen_;
};

}  // namespace sandboxctl::replicas
