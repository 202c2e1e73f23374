#include "init/network.h"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include "init/netlink.h"

namespace sandboxctl::init {
namespace {

void add_default_route(NetlinkBatch& batch, uint8_t family, uint8_t type) {
  batch.begin(RTM_NEWROUTE, NLM_F_CREATE,
              bytes_of(rtmsg{.rtm_family = family,
                             .rtm_table = RT_TABLE_MAIN,
                             .rtm_protocol = RTPROT_STATIC,
                             .rtm_scope = RT_SCOPE_LINK,
                             .rtm_type = type}));
  batch.put(RTA_OIF, bytes_of(kLoopback));
}

// With no route, a direct connection would fail before the packet rules could report it.
Result<> configure_loopback(const names::IpAddress& address) {
  const Fd socket = TRY(open_netlink(NETLINK_ROUTE));
  NetlinkBatch ipv4;
  ipv4.begin(RTM_NEWLINK, 0, bytes_of(ifinfomsg{.ifi_index = kLoopback, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}));
  ipv4.begin(RTM_NEWADDR, NLM_F_CREATE,
             bytes_of(ifaddrmsg{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = kLoopback}));
  ipv4.put(IFA_LOCAL, address.bytes());
  add_default_route(ipv4, AF_INET, RTN_UNICAST);
  ipv4.put(RTA_PREFSRC, address.bytes());
  TRY(ipv4.send(socket.get(), "configure the loopback interface"));

  // IPv6 takes an ordinary route through loopback to mean "unreachable".
  NetlinkBatch ipv6;
  add_default_route(ipv6, AF_INET6, RTN_LOCAL);
  auto routed = ipv6.send(socket.get(), "add the IPv6 route");
  const int errnum = routed ? 0 : routed.error().errnum;
  const bool kernel_has_no_ipv6 = errnum == EOPNOTSUPP || errnum == EAFNOSUPPORT || errnum == EACCES;
  return kernel_has_no_ipv6 ? Result<>() : routed;
}

Result<> subscribe_to_refusals(int socket) {
  constexpr uint32_t kHeaderBytes = 96;
  NetlinkBatch batch;
  batch.begin(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, bytes_of(nfgenmsg{.res_id = htons(kRefusalGroup)}));
  batch.put(NFULA_CFG_CMD, bytes_of(nfulnl_msg_config_cmd{NFULNL_CFG_CMD_BIND}));
  batch.put(NFULA_CFG_MODE, bytes_of(nfulnl_msg_config_mode{htonl(kHeaderBytes), NFULNL_COPY_PACKET}));
  batch.put_big_endian(NFULA_CFG_QTHRESH, 1);  // Each at once, so that none is still in the kernel at the end.
  return batch.send(socket, "subscribe to refused packets");
}

Result<uint16_t> bind_to(int socket, const names::IpAddress& address) {
  sockaddr_in name{.sin_family = AF_INET, .sin_addr = {htonl(address.to_v4())}};
  socklen_t size = sizeof name;
  TRY(sys(bind(socket, reinterpret_cast<sockaddr*>(&name), size), "bind to {}", address.str()));
  TRY(sys(getsockname(socket, reinterpret_cast<sockaddr*>(&name), &size), "read a socket's port"));
  return ntohs(name.sin_port);
}

}  // namespace

Result<CapturePorts> open_capture_ports(CaptureSockets& sockets, const names::IpAddress& listener,
                                        const names::IpAddress& resolver) {
  sockets.listener = TRY(sys_fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a TCP socket"));
  sockets.resolver = TRY(sys_fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a UDP socket"));
  CapturePorts ports{};
  ports.tcp = TRY(bind_to(sockets.listener.get(), listener));
  ports.dns = TRY(bind_to(sockets.resolver.get(), resolver));
  TRY(sys(listen(sockets.listener.get(), SOMAXCONN), "listen"));
  return ports;
}

Result<CaptureSockets> set_up_network(const channel::NetworkPlan& plan) {
  const names::IpAddress address = plan.range.sandbox();
  TRY(configure_loopback(address));

  CaptureSockets sockets;
  const CapturePorts ports = TRY(open_capture_ports(sockets, address, address));

  const auto captured = [&]() -> Result<> {
    sockets.refusals = TRY(open_netlink(NETLINK_NETFILTER));
    TRY(install_packet_rules(sockets.refusals.get(), plan, ports));
    return subscribe_to_refusals(sockets.refusals.get());
  }();
  if (!captured) {
    return fail_within("nftables", captured.error(),
                       "load the kernel's modules once:\n"
                       "sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_log nft_reject_inet nfnetlink_log");
  }
  return sockets;
}

}  // namespace sandboxctl::init
