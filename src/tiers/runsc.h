#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/state.h"
#include "channel/gvisor_plan.h"

namespace sandboxctl::tiers {

/// The oldest release that works, as its date.
inline constexpr std::string_view kOldestRunsc = "20240729";

/// runsc on the caller's PATH, with no link in its path. A missing or old one is an error with the install command. Its
/// version is asked once, and remembered in the state directory for as long as the file stays the same.
Result<std::string> find_runsc(const Environment& caller, const StateDirectory& state);

/// Refuses what `runsc --version` printed if it names an older release. A build from source names none, and passes.
Result<> check_runsc_version(std::string_view printed, const std::string& path);

/// Pure: the OCI configuration that runs init on the root that `plan` builds.
channel::RunscPlan plan_runsc(const channel::ContainerPlan& plan);

}  // namespace sandboxctl::tiers
