#pragma once

#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/result.h"
#include "policy/policy.h"

namespace sandboxctl::policy {

inline constexpr size_t kMaxPolicyBytes = size_t{4} << 20;

/// Reads and checks the policy at `path`. The first fault in it is the error: its message starts with "PATH:LINE: ",
/// and its remedy is the suggestion. `caller` gives the HOME for which `~` stands.
///
/// Nothing but the policy is read: no secret is fetched, no name resolved, and no grant's source looked at. A policy
/// that comes through a pipe has an empty Policy::file, and its relative paths start at the current folder.
///
/// For a `reload`, a local MCP server's route may be wider than the agent's. Its entry cannot change in a running
/// sandbox, which must not keep the operator from narrowing the agent; each request must pass both in any case.
Result<Policy> load_policy(const std::string& path, const Environment& caller, bool reload = false);

/// The same for bytes in hand. `name` goes in messages and origins; relative paths start at the absolute `folder`.
/// Policy::file is left empty.
Result<Policy> parse_policy(std::string_view bytes, std::string_view name, std::string_view folder,
                            const Environment& caller, bool reload = false);

/// Every label that a sandbox could acquire under the policy, sorted.
std::vector<std::string> conferred_labels(const Policy& policy);

}  // namespace sandboxctl::policy
