#pragma once

#include "hypervisor/machine_plan.h"
#include "tiers/tier.h"

namespace sandboxctl::tiers {

inline constexpr std::string_view kEmulationWarning =
    "this microVM is emulated in software, which is for tests and is not a security boundary";

struct MonitorChoice {
  hypervisor::Monitor monitor;
  hypervisor::PreparedGuest prepared;
  std::vector<Error> passed_over;  ///< Why each stronger monitor that is installed was not chosen.
};

enum class BootCheck { kRemembered, kAfresh };

/// Firecracker, else QEMU with KVM, else if it is allowed QEMU emulating. A monitor counts as working with KVM only
/// once it has booted the guest. The answer is kept until the host restarts, or the monitor or the guest changes.
Result<MonitorChoice> choose_monitor(const Host& host, BootCheck check = BootCheck::kRemembered);

/// One line for the operator.
std::string describe(const MonitorChoice& choice);

}  // namespace sandboxctl::tiers
