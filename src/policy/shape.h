#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "policy/document.h"

namespace sandboxctl::policy {

/// A dotted key, and a line on which it is used.
struct KeyUse {
  std::string key;
  int line;
};

/// Checks a document against the table in keys.h, and rewrites it in one spelling, so that its reader needs no checks
/// of type: each list is a list and each section a map (a section's word becomes its one key), numbers are plain
/// decimal, flags are "true" or "false", and words are lower case. Gives each use of an empty list.
Result<std::vector<KeyUse>> check_shape(Node& document);

/// A decimal number as YAML writers spell it: 2048, +2048, 2_048, 2048.0 or 2.048e3. Every bound in the table is
/// exact as a double.
std::optional<double> parse_number(std::string_view text);

}  // namespace sandboxctl::policy
