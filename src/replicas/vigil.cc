#include "replicas/vigil.h"

#include <algorithm>

namespace sandboxctl::replicas {

std::vector<clerk::Lease> Vigil::observe(const std::vector<clerk::Lease>& leases, const std::set<std::string>& named,
                                         Uptime asked, Uptime answered) {
  std::map<std::string, clerk::Lease> current;
  for (const std::string& replica : named) current[replica] = {replica};
  for (const clerk::Lease& lease : leases) current[lease.replica] = lease;
  std::erase_if(seen_, [&](const auto& entry) { return !current.contains(entry.first); });

  std::vector<clerk::Lease> silent;
  for (const auto& [replica, lease] : current) {
    Seen& seen = seen_.try_emplace(replica, lease.version, answered, least_).first->second;
    if (std::exchange(seen.version, lease.version) != lease.version) seen.since = answered;
    seen.duration = std::max(seen.duration, std::chrono::seconds(lease.seconds));
    if (asked - seen.since >= seen.duration) silent.push_back(lease);
  }
  return silent;
}

}  // namespace sandboxctl::replicas
