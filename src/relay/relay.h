#pragma once

#include "base/link.h"

namespace sandboxctl::relay {

/// The whole of sandboxctl-relay, until its manager goes. It is confined before it takes a connection.
Result<> serve(Link& manager, Fd listener);

}  // namespace sandboxctl::relay
