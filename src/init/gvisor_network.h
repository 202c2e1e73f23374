#pragma once

#include "init/network.h"

namespace sandboxctl::init {

/// As set_up_network(), in gVisor's own network stack, which has no nftables. The synthetic range is loopback's, and
/// rules in iptables' format send its ports to init's sockets. The default route is a tunnel that ends in init, so
/// `refusals` delivers whole packets.
Result<CaptureSockets> set_up_gvisor_network(const channel::NetworkPlan& plan);

/// The ICMP "port unreachable" that answers an IPv4 packet, or nothing for one that must get no answer.
std::optional<std::string> unreachable_reply(std::string_view packet);

}  // namespace sandboxctl::init
