#pragma once

#include <string>

#include "jsonrpc/json.h"

namespace sandboxctl::mcp {

/// How two values differ, for a person: a line "- PATH: OLD" and a line "+ PATH: NEW" for each place, up to a
/// screenful. A long value is shown from where it starts to differ. Each line is printable.
std::string difference(const jsonrpc::Value& before, const jsonrpc::Value& after);

}  // namespace sandboxctl::mcp
