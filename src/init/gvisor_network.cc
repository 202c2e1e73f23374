#include "init/gvisor_network.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
// These need the C library's own first.
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>

#include <cstring>

#include "base/file.h"
#include "init/gvisor_redirects.h"
#include "init/netlink.h"

namespace sandboxctl::init {
namespace {

/// Of the offsets in the synthetic range that stand for no name.
constexpr uint32_t kTunnelOffset = 3;
constexpr uint32_t kFirstLandingOffset = 4;

/// gVisor takes only the first request of a datagram.
Result<> add_address(int netlink, int interface, const names::IpAddress& address, uint8_t prefix_length) {
  NetlinkBatch request;
  request.begin(
      RTM_NEWADDR, NLM_F_CREATE,
      bytes_of(ifaddrmsg{
          .ifa_family = AF_INET, .ifa_prefixlen = prefix_length, .ifa_index = static_cast<uint32_t>(interface)}));
  request.put(IFA_LOCAL, address.bytes());
  return request.send(netlink, "add an address");
}

Result<Fd> open_dead_end(int netlink, int any_socket, const names::IpAddress& address) {
  Fd tunnel = TRY(open_at(AT_FDCWD, "/dev/net/tun", O_RDWR | O_NONBLOCK));
  ifreq interface{};
  std::strcpy(interface.ifr_name, "nowhere");
  interface.ifr_flags = IFF_TUN | IFF_NO_PI;
  TRY(sys(ioctl(tunnel.get(), TUNSETIFF, &interface), "make a tunnel"));
  TRY(sys(ioctl(any_socket, SIOCGIFINDEX, &interface), "find the tunnel"));
  TRY(add_address(netlink, interface.ifr_ifindex, address, 32));
  NetlinkBatch route;
  route.begin(RTM_NEWROUTE, NLM_F_CREATE,
              bytes_of(rtmsg{.rtm_family = AF_INET, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST}));
  route.put(RTA_GATEWAY, address.bytes());
  route.put(RTA_OIF, bytes_of(interface.ifr_ifindex));
  TRY(route.send(netlink, "add the default route"));
  return tunnel;
}

/// RFC 1071. The length is even.
std::string internet_checksum(std::string_view bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i < bytes.size(); ++i) sum += uint32_t{static_cast<uint8_t>(bytes[i])} << (i % 2 == 0 ? 8 : 0);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return std::string(bytes_of(htons(static_cast<uint16_t>(~sum))));
}

}  // namespace

Result<CaptureSockets> set_up_gvisor_network(const channel::NetworkPlan& plan) {
  const names::SyntheticRange& range = plan.range;
  const Fd netlink = TRY(open_netlink(NETLINK_ROUTE));
  // gVisor, like Linux, takes the whole prefix of an address on loopback to be local.
  TRY(add_address(netlink.get(), kLoopback, range.sandbox(), 16));

  CaptureSockets sockets{.refusals_are_packets = true};
  const auto [tcp, dns] = TRY(open_capture_ports(sockets, names::IpAddress::from_v4(INADDR_ANY), range.resolver()));

  std::vector<Redirect> redirects = {{IPPROTO_UDP, range.resolver(), 32, 53, {{range.resolver(), dns}}},
                                     {IPPROTO_TCP, range.resolver(), 32, 53, {{range.resolver(), tcp}}},
                                     {IPPROTO_TCP, range.at(0), 24}};
  // Each port lands on an address of its own, so that two connections that differ only in it stay apart.
  constexpr uint32_t kLandings = names::SyntheticRange::kFirstName - 1 - kFirstLandingOffset;
  uint32_t count = 0;
  for (const uint16_t port : plan.ports) {
    redirects.push_back(
        {IPPROTO_TCP, range.at(0), 16, port, {{range.at(kFirstLandingOffset + count++ % kLandings), tcp}}});
  }
  TRY(install_redirects(redirects));
  sockets.refusals = TRY(open_dead_end(netlink.get(), sockets.resolver.get(), range.at(kTunnelOffset)));
  return sockets;
}

// RFC 791, section 3.1, and RFC 792: the reply quotes the header and eight more bytes.
std::optional<std::string> unreachable_reply(std::string_view packet) {
  constexpr size_t kHeaderBytes = 20;
  if (packet.size() < kHeaderBytes || static_cast<uint8_t>(packet[0]) >> 4 != 4) return std::nullopt;
  const size_t quoted = (static_cast<uint8_t>(packet[0]) & 15U) * 4 + 8;
  if (packet.size() < quoted || (packet[9] != IPPROTO_TCP && packet[9] != IPPROTO_UDP)) return std::nullopt;

  std::string message = std::string("\3\3\0\0\0\0\0\0", 8).append(packet.substr(0, quoted));
  message.replace(2, 2, internet_checksum(message));
  std::string header = std::string("\x45\0\0\0\0\0\0\0\x40\1\0\0", 12).append(packet, 16, 4).append(packet, 12, 4);
  header.replace(2, 2, bytes_of(htons(static_cast<uint16_t>(kHeaderBytes + message.size()))));
  header.replace(10, 2, internet_checksum(header));
  return header + message;
}

}  // namespace sandboxctl::init
