#pragma once

#include "hypervisor/machine_plan.h"

namespace sandboxctl::hypervisor {

inline constexpr std::string_view kQemuProgram = "qemu-system-x86_64";
inline constexpr const char* kKvmDevice = "/dev/kvm";

/// How to run QEMU's `microvm` machine, confined to its own files and the machine's, which are in `folder`. The
/// machine's ports are its descriptors from 3 on. The caller adds the way to KVM.
guest::KeeperPlan plan_qemu(const Monitor& qemu, const MachinePlan& plan, const PreparedGuest& prepared,
                            const std::string& folder);

}  // namespace sandboxctl::hypervisor
