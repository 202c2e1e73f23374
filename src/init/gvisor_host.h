#pragma once

#include <string>

#include "base/link.h"

namespace sandboxctl::init {

/// The gVisor tier's side on the host's kernel. As PID 1 of the container tier's namespaces it builds the same root,
/// and then runs `runsc` beside that root and nothing else of the host's. It returns once runsc or the supervisor has
/// gone, and the kernel then kills what is left.
Result<> host_gvisor(Link& supervisor, const std::string& runsc);

}  // namespace sandboxctl::init
