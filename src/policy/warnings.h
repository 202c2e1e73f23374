#pragma once

#include <vector>

#include "policy/policy.h"

namespace sandboxctl::policy {

/// Policy::warnings, and those that come of comparing rules with each other and with this host. It checks that the
/// host's paths exist, and reads no secret and resolves no name.
std::vector<Warning> find_warnings(const Policy& policy);

}  // namespace sandboxctl::policy
