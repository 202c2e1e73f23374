#pragma once

#include "channel/channel.h"
#include "policy/policy.h"

namespace sandboxctl::tiers {

/// How streams leave a sandbox of the tier. Only a shared kernel can pass descriptors, and `relay` asks it not to.
inline channel::Transfer transfer_on(policy::Tier tier, bool relay) {
  if (tier == policy::Tier::kGvisor) return channel::Transfer::kRelayAfterQueues;
  return relay || tier != policy::Tier::kContainer ? channel::Transfer::kRelay : channel::Transfer::kDescriptors;
}

}  // namespace sandboxctl::tiers
