#include "supervisor/own_files.h"

#include "base/path.h"
#include "base/text.h"
#include "gateway/gateway.h"
#include "hypervisor/prepared_guest.h"
#include "tiers/kubernetes.h"

namespace sandboxctl::supervisor {

OwnFiles list_own_files(const FileOwners& owners) {
  OwnFiles own{{owners.state.path(), owners.log}, owners.policy.own_files, owners.credentials.replaced};
  const auto add = [&](const auto& files) {
    std::ranges::copy(files.hidden, std::back_inserter(own.hidden));
    std::ranges::copy(files.read_only, std::back_inserter(own.read_only));
  };
  add(owners.credentials);
  add(gateway::upstream_files(owners.caller, owners.policy.network));
  add(owners.upkeep);
  for (const std::string_view name : split(SANDBOXCTL_PROGRAMS, ':')) {
    if (!name.empty()) own.read_only.push_back(join_path(owners.programs, name));
  }
  if (tiers::runs_in_pods(owners.policy.sandbox.tier)) {
    std::ranges::copy(tiers::cluster_login_paths(owners.caller), std::back_inserter(own.hidden));
  }
  // A guest that is kept outside the state directory is what later runs boot.
  if (const auto guest = owners.caller.get(hypervisor::kGuestVariable)) own.read_only.push_back(*guest);
  return own;
}

}  // namespace sandboxctl::supervisor
