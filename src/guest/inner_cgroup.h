#pragma once

#include "guest/protocol.h"

namespace sandboxctl::guest {

inline constexpr const char* kCgroups = "/cgroups";

/// Makes a cgroup of the guest's with these limits.
Result<Fd> make_inner_cgroup(uint32_t sandbox, const Limits& limits);

LimitsHit read_limits_hit(int cgroup);

}  // namespace sandboxctl::guest
