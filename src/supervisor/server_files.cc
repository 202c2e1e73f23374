#include "supervisor/server_files.h"

#include <algorithm>

#include "base/glob.h"
#include "base/path.h"
#include "supervisor/showings.h"

namespace sandboxctl::supervisor {
namespace {

const policy::Grant* nearest_listed(const std::vector<policy::Grant>& listed, const std::string& path) {
  const policy::Grant* nearest = nullptr;
  for (const policy::Grant& grant : listed) {
    if (path_beneath(path, grant.path) && (!nearest || grant.path.size() > nearest->path.size())) nearest = &grant;
  }
  return nearest;
}

}  // namespace

bool sees_workspace(const std::string& workspace, const policy::McpReach& reach) {
  return !reach.files || nearest_listed(*reach.files, workspace) != nullptr;
}

tiers::Files files_of_server(tiers::Files agents, const std::string& workspace, const policy::McpReach& reach) {
  std::vector<std::string> denied;
  denied.reserve(reach.deny.size());
  for (const policy::DeniedPath& path : reach.deny) denied.push_back(path.glob);
  std::vector<Showing> showings;
  for (const tiers::Grant& grant : agents.grants) {
    if (grant.source) showings.push_back({grant.path, grant.source->path});
  }
  std::ranges::move(with_other_names(denied, showings), std::back_inserter(agents.denied));
  if (!reach.files) return agents;

  if (std::ranges::count(agents.grants, workspace, &tiers::Grant::path) == 0)
    agents.grants.push_back({workspace, true});
  for (tiers::Grant& grant : agents.grants) {
    // The server's /tmp is its own.
    if (!grant.source && !path_beneath(grant.path, workspace)) continue;
    const policy::Grant* listed = nearest_listed(*reach.files, grant.path);
    if (listed == nullptr) agents.denied.push_back(escape_glob(grant.path));
    grant.writable = grant.writable && listed != nullptr && listed->writable;
  }
  return agents;
}

}  // namespace sandboxctl::supervisor
