#pragma once

#include "base/fd.h"

namespace sandboxctl::mcp_serve {

/// Offers the sandbox at the far end of `supervisor` to the MCP client on `input` and `output`, until either of them
/// has gone. The descriptors may be of any kind, and stay blocking. The process must ignore SIGPIPE.
Result<> serve_on_stdio(Fd supervisor, int input, int output);

}  // namespace sandboxctl::mcp_serve
