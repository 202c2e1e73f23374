#include "init/capture.h"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netfilter_ipv4.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "init/gvisor_network.h"
#include "init/netlink.h"

namespace sandboxctl::init {

using channel::FromInit;

Result<> Capture::watch(Poller& poller) {
  spare_ = TRY(duplicate(sockets_.listener.get()));
  const auto on = [&](const Fd& socket, Result<bool> (Capture::*pass)()) {
    return poller.watch(socket.get(), EPOLLIN, [this, pass](uint32_t) -> Result<> {
      TRY((this->*pass)());
      return {};
    });
  };
  TRY(on(sockets_.listener, &Capture::pass_connection));
  TRY(on(sockets_.resolver, &Capture::pass_query));
  return on(sockets_.refusals, &Capture::pass_refusals);
}

Result<> Capture::drain() {
  for (const auto pass : {&Capture::pass_query, &Capture::pass_refusals}) {
    for (bool more = true; more;) more = TRY((this->*pass)());
  }
  return {};
}

Result<bool> Capture::pass_connection() {
  const auto take = [&] {
    return Fd(accept4(sockets_.listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  };
  Fd connection = take();
  if (!connection && errno == EMFILE) {
    spare_.close();
    take();
    spare_ = TRY(duplicate(sockets_.listener.get()));
  }
  sockaddr_in dialled{};
  socklen_t size = sizeof dialled;
  if (!connection || getsockopt(connection.get(), SOL_IP, SO_ORIGINAL_DST, &dialled, &size) < 0) return false;
  // Whoever writes to it has already gathered what there is to send.
  const int on = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

  const names::Endpoint endpoint{names::IpAddress::from_v4(ntohl(dialled.sin_addr.s_addr)), ntohs(dialled.sin_port)};
  TRY(channel_.send(wire::encode(FromInit(channel::ConnectionOpened{endpoint})), std::move(connection),
                    channel::Flow::kBoth));
  return true;
}

Result<bool> Capture::pass_query() {
  std::array<char, 1232> query;  // The most that EDNS clients send; a query is far shorter.
  sockaddr_in client{};
  socklen_t size = sizeof client;
  const ssize_t length =
      recvfrom(sockets_.resolver.get(), query.data(), query.size(), 0, reinterpret_cast<sockaddr*>(&client), &size);
  if (length < 0) return false;
  TRY(channel_.send(wire::encode(FromInit(
      channel::DnsQuery{std::string(bytes_of(client)), std::string(query.data(), static_cast<size_t>(length))}))));
  return true;
}

void Capture::deliver(const channel::DnsReply& reply) const {
  sockaddr_in client{};
  if (reply.client.size() != sizeof client) return;
  std::memcpy(&client, reply.client.data(), sizeof client);
  // If it is lost, the client asks again.
  sendto(sockets_.resolver.get(), reply.bytes.data(), reply.bytes.size(), 0, reinterpret_cast<sockaddr*>(&client),
         sizeof client);
}

Result<bool> Capture::refuse_packet() {
  std::array<char, 2048> buffer;
  const ssize_t size = read(sockets_.refusals.get(), buffer.data(), buffer.size());
  if (size <= 0) return false;
  const std::string_view packet(buffer.data(), static_cast<size_t>(size));
  const auto reply = unreachable_reply(packet);
  if (!reply) return true;
  TRY(channel_.send(wire::encode(FromInit(*parse_refused_packet(packet)))));
  // If it is lost, the sender tries again.
  std::ignore = write(sockets_.refusals.get(), reply->data(), reply->size());
  return true;
}

Result<bool> Capture::pass_refusals() {
  if (sockets_.refusals_are_packets) return refuse_packet();
  std::array<char, 8192> datagram;
  const ssize_t size = recv(sockets_.refusals.get(), datagram.data(), datagram.size(), 0);
  if (size < 0 && errno != ENOBUFS) return false;

  std::vector<FromInit> reports;
  if (size < 0) reports.emplace_back(channel::RefusalsLost{});
  for_each_netlink_message({datagram.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))},
                           [&](uint16_t type, std::string_view body) {
                             if (type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET)) return;
                             const auto packet = find_netlink_attribute(body.substr(sizeof(nfgenmsg)), NFULA_PAYLOAD);
                             if (const auto refused = parse_refused_packet(packet.value_or(""))) {
                               reports.emplace_back(*refused);
                             }
                           });
  for (const FromInit& report : reports) TRY(channel_.send(wire::encode(report)));
  return true;
}

std::optional<channel::ConnectionRefused> parse_refused_packet(std::string_view packet) {
  const auto byte = [&](size_t offset) { return static_cast<uint8_t>(packet[offset]); };
  // RFC 791, section 3.1, and RFC 8200, section 3.
  const bool ipv4 = !packet.empty() && byte(0) >> 4 == 4;
  if (packet.size() < (ipv4 ? 20 : 40)) return std::nullopt;
  const size_t header_size = ipv4 ? (byte(0) & 15U) * 4 : 40;
  channel::ConnectionRefused refused{
      {*names::IpAddress::from_bytes(ipv4 ? packet.substr(16, 4) : packet.substr(24, 16))}, byte(ipv4 ? 9 : 6)};
  if ((refused.ip_protocol == IPPROTO_TCP || refused.ip_protocol == IPPROTO_UDP) && packet.size() >= header_size + 4) {
    refused.dialled.port = static_cast<uint16_t>(byte(header_size + 2) << 8 | byte(header_size + 3));
  }
  return refused;
}

}  // namespace sandboxctl::init
