#pragma once

#include "certificates/authority.h"
#include "images/store.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

/// The variables and files that are made for a sandbox. None is a secret.
struct Furnishing {
  Environment environment;
  std::vector<channel::GeneratedFile> files;
  std::vector<channel::GeneratedLink> links;
};

/// Of the caller's variables only PATH has any part in it, and for a terminal TERM and COLORTERM. An image brings
/// its own PATH and other variables, which give way to ours and the policy's.
Furnishing furnish(const policy::Policy& policy, const tiers::Files& files, const certificates::Trust& trust,
                   const Environment& caller, bool terminal, const std::optional<images::Image>& image = {});

/// The workspace, unless the image names a working folder.
std::string starting_folder(const policy::Policy& policy, const std::optional<images::Image>& image);

}  // namespace sandboxctl::supervisor
