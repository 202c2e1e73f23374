#pragma once

#include <optional>

#include "supervisor/git_home.h"
#include "supervisor/own_files.h"
#include "supervisor/showings.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

struct FileView {
  tiers::Files files;
  std::optional<channel::HostTree> project;
  std::optional<GitHome> git_home;  ///< The project's repository, if it lies elsewhere.
  std::vector<std::string> notes;   ///< For the operator.
};

/// The host's paths that may not be read, as patterns: `hidden`, and what `globs` deny.
std::vector<std::string> denied_on_host(const std::vector<std::string>& globs, std::span<const Showing> showings,
                                        std::vector<std::string> hidden);

/// Resolves each source on the host, once, and restates in the sandbox's own paths all that must be kept from it. A
/// denied path is denied by its name inside and by its name on the host.
Result<FileView> resolve_files(const policy::Policy& policy, const std::optional<std::string>& project,
                               const OwnFiles& own);

}  // namespace sandboxctl::supervisor
