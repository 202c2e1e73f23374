#pragma once

#include <span>
#include <string>

#include "decide/denial.h"
#include "policy/policy.h"

namespace sandboxctl::decide {

/// Allowed if each of the routes accepts each of the labels. `kind` is what a denial calls one of them.
Decision<> check_labels(std::span<const std::string> held, std::span<const policy::Conditions* const> routes,
                        std::string_view kind = "route");

}  // namespace sandboxctl::decide
