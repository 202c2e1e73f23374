#pragma once

#include "authoring/needs.h"
#include "authoring/suggestion.h"
#include "decide/denial.h"
#include "policy/policy.h"

namespace sandboxctl::authoring {

/// Whether a denial is of a kind that a longer list in the policy would have prevented.
bool may_be_suggested(decide::Reason reason);

/// The least that `policy` must gain to meet the needs. It never suggests a wildcard, a capability, an accepted label
/// or an internal range, nor what a rule, a person or a built-in check refused. It looks at no file and no network.
Suggestion suggest(const Needs& needs, const policy::Policy& policy);

}  // namespace sandboxctl::authoring
