#pragma once

#include "hypervisor/machine_plan.h"
#include "tiers/tier.h"

namespace sandboxctl::tiers {

/// One of the host's trees, on its way to a guest.
struct GuestTree {
  guest::SharedTree shared;
  std::optional<channel::HostTree> source;  ///< Nothing for a folder that the host has yet to make.
  std::optional<channel::OwnFolder> filled_as;
};

/// A container's plan, divided between the guest and the host's helpers.
struct GuestPlan {
  guest::Launch launch;
  std::vector<GuestTree> served;
  std::vector<GuestTree> mirrored;
};

/// What the plans depend on, besides the Spec.
struct MachineFacts {
  uint64_t host_memory_mb = 0;
  uint32_t host_processors = 1;
  uint64_t free_bytes = 0;  ///< Where the disks go.
};

/// The guest's memory and processors, with room for the limits that are applied inside. It has no disks yet.
hypervisor::MachinePlan size_machine(const policy::Resources& resources, const MachineFacts& facts);

/// These look at nothing but their arguments.
GuestPlan plan_guest(const Spec& spec, channel::ContainerPlan container, const MachineFacts& facts);

/// A companion's plan, over the trees that the guest has for the `first` container.
Result<channel::ContainerPlan> plan_guest_companion(channel::ContainerPlan container,
                                                    const channel::ContainerPlan& first);

std::vector<hypervisor::Disk> disks_for(const guest::Launch& launch, const MachineFacts& facts);

}  // namespace sandboxctl::tiers
