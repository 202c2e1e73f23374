#pragma once

#include "policy/waivers.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

/// The keys that the run goes without, each of which the operator has named. If one is not named the run is refused,
/// with each cause, its remedy, and the flag that would let the run go ahead.
Result<std::vector<std::string>> admit_unenforced(const std::vector<tiers::Unenforceable>& on_host,
                                                  const policy::Waivers& waivers);

}  // namespace sandboxctl::supervisor
