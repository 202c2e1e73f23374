#pragma once

#include "guest/protocol.h"

namespace sandboxctl::guest {

inline constexpr const char* kCgroups = "/cgroups";

/// Makes the cgroup that all containers in the guest share, with these limits.
Result<Fd> make_inner_cgroup(const Limits& limits);

LimitsHit read_limits_hit(int cgroup);

}  // namespace sandboxctl::guest
