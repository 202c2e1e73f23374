#pragma once

#include <vector>

#include "tiers/tier.h"

namespace sandboxctl::tiers {

/// What a sandbox without an image takes from the host, read-only: /usr, and the few files of /etc that programs in
/// /usr cannot work without. None of those is a place for secrets.
struct HostRoot {
  std::vector<channel::HostTree> trees;  ///< Each appears at its own path, less `prefix`.
  std::vector<channel::GeneratedLink> links;
  std::string prefix;  ///< For the parts of an image, its folder.
};

Result<HostRoot> survey_host_root();

/// The same without Spec::root. With it, the parts of the image that leave room for all that the plan adds.
Result<HostRoot> survey_root(const Spec& spec);

/// Whether the normal path is in one of the top folders that survey_host_root() takes whole.
bool is_in_host_root(std::string_view path);

}  // namespace sandboxctl::tiers
