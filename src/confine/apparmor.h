#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace sandboxctl::confine {

/// The profile in sandboxctl-workload.apparmor. Only root can load it.
inline constexpr std::string_view kWorkloadProfile = "sandboxctl-workload";

bool apparmor_runs();

/// The profile that confines this process, with its mode, if one does.
std::optional<std::string> confining_profile();

/// Puts this process, and all that it starts, under kWorkloadProfile for good. It does nothing where AppArmor does not
/// run, where that profile is not loaded, or where another already confines the process.
Result<> enter_workload_profile();

}  // namespace sandboxctl::confine
