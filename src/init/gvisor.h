#pragma once

#include "base/link.h"
#include "init/session.h"

namespace sandboxctl::init {

/// Sets up what is left to do under gVisor, whose files are ready: the network, init's own walls, and the filters.
/// `host` is the link to host_gvisor().
Result<Surroundings> set_up_under_gvisor(Link& host);

}  // namespace sandboxctl::init
