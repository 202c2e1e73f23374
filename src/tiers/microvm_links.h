#pragma once

#include "channel/container_plan.h"

namespace sandboxctl::tiers {

/// It is content that is denied, by whatever name, so init also masks what a denied link leads to. These are patterns
/// for that content, found on the host, so that it does not travel to a guest. Links are resolved as inside.
Result<std::vector<std::string>> denied_behind_links(const channel::ContainerPlan& plan);

}  // namespace sandboxctl::tiers
