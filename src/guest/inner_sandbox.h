#pragma once

#include <array>

#include "guest/protocol.h"

namespace sandboxctl::guest {

using Ports = std::array<Fd, kPorts>;

/// In the guest: waits for a Launch, starts `program` as an ordinary container's init, and reports on it. It returns
/// only if the host can no longer be reached.
Result<> run_inner_sandbox(const Ports& ports, int program);

}  // namespace sandboxctl::guest
