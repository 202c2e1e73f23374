#pragma once

/// Firecracker under its jailer. This is written from Firecracker's API specification and its pages on the jailer and
/// on vsock, and has not yet run on hardware.

#include <chrono>

#include "hypervisor/machine_plan.h"

namespace sandboxctl::hypervisor {

/// The file for --config-file: the API's FullVmConfiguration. Its paths are in the jail.
std::string firecracker_configuration(const MachinePlan& plan);

struct Jail {
  Fd root;
  guest::KeeperPlan keeper;
};

/// Makes the jailer's folder under `folder`, and moves the machine's files into it from there. Firecracker will run
/// as `user`, with no API socket.
Result<Jail> make_jail(const Monitor& firecracker, const MachinePlan& plan, const PreparedGuest& prepared,
                       const std::string& folder, uint32_t user);

/// One attempt at a connection to a port of the guest. The descriptor is empty if nothing listens there yet.
Result<Fd> connect_to_guest(int jail, uint32_t port, std::chrono::milliseconds patience);

/// Its handshake, on a connected socket: whether the guest accepted. It reads no byte past the answer.
Result<bool> ask_for_port(int socket, uint32_t port, std::chrono::milliseconds patience);

}  // namespace sandboxctl::hypervisor
