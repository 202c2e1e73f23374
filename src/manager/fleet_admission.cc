// Who may have a sandbox.

#include <algorithm>

#include "base/text.h"
#include "manager/fleet.h"
#include "manager/keys.h"
#include "manager/narrowing.h"
#include "workspace/store.h"

namespace sandboxctl::manager {
namespace {

/// Names and values together. It is repeated in every list.
constexpr size_t kMaxMetadataBytes = 8192;

bool is_own_workspace_name(std::string_view name) {
  if (!name.starts_with(kOwnWorkspacePrefix)) return false;
  return from_hex(name.substr(kOwnWorkspacePrefix.size())).value_or("").size() == kSandboxIdBytes;
}

}  // namespace

size_t Fleet::count_running() const {
  return static_cast<size_t>(
      std::ranges::count_if(members_, [](const auto& one) { return one.second.supervised != nullptr; }));
}

// The server checks at its start too, but keys can be made while it runs.
api::Outcome<> Fleet::admit_kernel(const std::string& tenant, const Template& chosen) {
  if (options_.allow_shared_kernel) return {};
  if (!has_own_kernel(options_.tier)) {
    if (sole_tenant_.empty() && parts_.peers != nullptr) {
      // Each replica must come to the same one.
      const auto tenants = TRY(api::or_internal(live_tenants(parts_.storage)));
      if (!tenants.empty()) sole_tenant_ = tenants[0];
    }
    if (sole_tenant_.empty()) sole_tenant_ = tenant;
    if (sole_tenant_ == tenant) return {};
  } else if (has_own_kernel(parts_.launcher.tier_for(chosen))) {
    return {};
  }
  return api::refuse(403, "shared_kernel",
                     "more than one tenant needs gVisor or a stronger tier; the operator starts the server with "
                     "--tier gvisor, or with --allow-shared-kernel");
}

api::Outcome<> Fleet::admit(const std::string& tenant, const Template& chosen, bool is_new) {
  if (draining_) return api::refuse(503, "draining", "the server is stopping; try again");
  TRY(admit_kernel(tenant, chosen));
  Quotas::Use use;
  for (const auto& [id, member] : members_) {
    if (member.record.tenant != tenant) continue;
    if (member.supervised) {
      use.add_running(member.record.info.limits);
    } else {
      ++use.paused;
    }
  }
  for (const SandboxRecord* record : shared_of_tenant(tenant)) {
    if (record->info.state == api::State::kRunning) {
      use.add_running(record->info.limits);
    } else {
      ++use.paused;
    }
  }
  // Here and not at the pause, where a refusal could cost the sandbox its files.
  if (is_new && use.paused > 0) TRY(options_.quotas.check(tenant, Quotas::Kind::kPaused, use.paused + 1));
  TRY(options_.quotas.admit(tenant, use, limits_of(chosen.policy)));
  if (count_running() < options_.max_sandboxes) return {};
  return api::refuse(429, "over_capacity", "the server has no room for another sandbox; try again later");
}

api::Outcome<std::string> Fleet::admit_workspace(const std::string& tenant,
                                                 const std::vector<api::Pair>& metadata) const {
  size_t bytes = 0;
  for (const auto& [name, value] : metadata) bytes += name.size() + value.size() + 2;
  if (bytes > kMaxMetadataBytes || metadata.size() > kMaxMetadataMembers) {
    return api::refuse(400, "invalid_request",
                       strf("metadata takes at most {} members and {} bytes", kMaxMetadataMembers, kMaxMetadataBytes));
  }
  const auto named = std::ranges::find(metadata, "workspace", &api::Pair::name);
  if (named == metadata.end()) return std::string();
  const std::string& name = named->value;
  if (const auto checked = workspace::check_name(name); !checked) {
    return api::refuse(400, "invalid_request", fail_within("metadata.workspace", checked.error()).error());
  }
  if (is_own_workspace_name(name)) {
    return api::refuse(400, "invalid_request", "that workspace belongs to a paused sandbox; connect to the sandbox");
  }
  const auto store = TRY(api::or_internal(workspace::Store::open(parts_.state, tenant, parts_.clock)));
  // Not by find(), which looks for a near miss among all the names, and would hold up the manager's thread.
  std::vector<std::string> names = TRY(api::or_internal(store.names()));
  if (std::ranges::count(names, name) > 0) return name;
  std::erase_if(names, is_own_workspace_name);
  names.push_back(name);
  // Those that are about to be made count too.
  for (const auto& [id, member] : members_) {
    const std::string& other = member.record.info.workspace;
    if (member.phase != Phase::kCreating || member.record.tenant != tenant || other.empty()) continue;
    if (std::ranges::count(names, other) == 0) names.push_back(other);
  }
  TRY(options_.quotas.check(tenant, Quotas::Kind::kWorkspaces, names.size()));
  return name;
}

}  // namespace sandboxctl::manager
