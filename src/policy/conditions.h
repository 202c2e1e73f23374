#pragma once

#include <string>
#include <vector>

#include "policy/origin.h"

namespace sandboxctl::policy {

/// What a route or a tool asks beyond a match. Those of all the routes that match apply.
struct Conditions {
  std::vector<std::string> accepts;
  std::string label;  ///< What its replies confer, or empty. The route accepts it.
  Origin origin;
  bool approval = false;
  bool publish = false;
};

}  // namespace sandboxctl::policy
