#pragma once

#include "channel/container_plan.h"
#include "init/packet_rules.h"

namespace sandboxctl::init {

/// Loopback is the first interface of every namespace.
inline constexpr int kLoopback = 1;

/// Where the workload's traffic arrives. All are non-blocking.
struct CaptureSockets {
  Fd listener;                        ///< TCP connections to the gateway.
  Fd resolver;                        ///< DNS over UDP.
  Fd refusals;                        ///< The kernel's reports of packets that were sent anywhere else.
  bool refusals_are_packets = false;  ///< It gives the packets themselves, and takes the answers to them.
};

/// Opens the listener and the resolver of `sockets` at these addresses, on ports of the kernel's choice.
Result<CapturePorts> open_capture_ports(CaptureSockets& sockets, const names::IpAddress& listener,
                                        const names::IpAddress& resolver);

/// Sets up a new network namespace: loopback, an address, default routes that lead nowhere else, and the packet rules.
Result<CaptureSockets> set_up_network(const channel::NetworkPlan& plan);

}  // namespace sandboxctl::init
