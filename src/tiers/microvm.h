#pragma once

#include "tiers/tier.h"

namespace sandboxctl::tiers {

/// The microvm tier: a guest kernel for each run, in which init builds the same container as on the container tier.
/// An error names what the host lacks, and how to get it.
Result<std::unique_ptr<Sandbox>> make_microvm(Host host);

}  // namespace sandboxctl::tiers
