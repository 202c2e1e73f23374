#pragma once

/// Members of a control request that this server knows, and can honour for only one of their two values.

#include <string_view>

#include "api/sandboxes.h"
#include "front/exchange.h"

namespace sandboxctl::e2b {

/// Refuses a body that asks to keep memory, to do without tokens, or anything else that would silently not be so. What
/// is wrong with it otherwise is left to its route.
api::Outcome<> check_wishes(const front::Exchange& exchange, std::string_view body);

}  // namespace sandboxctl::e2b
