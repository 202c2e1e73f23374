#pragma once

#include "policy/waivers.h"
#include "supervisor/request.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

/// `on_host`, and the keys that --in-place or --audit would leave without effect.
std::vector<tiers::Unenforceable> with_keys_undone_by_flags(std::vector<tiers::Unenforceable> on_host,
                                                            const Request& request);

/// The keys that the run goes without, each of which the operator has named. If one is not named the run is refused,
/// with each cause, its remedy, and the flag that would let the run go ahead.
Result<std::vector<std::string>> admit_unenforced(const std::vector<tiers::Unenforceable>& on_host,
                                                  const policy::Waivers& waivers);

}  // namespace sandboxctl::supervisor
