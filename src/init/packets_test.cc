#include <linux/netlink.h>
#include <netinet/in.h>
#include <rapidcheck.h>

#include "base/testing_system.h"
#include "base/text.h"
#include "init/capture.h"
#include "init/gvisor_network.h"
#include "init/netlink.h"

namespace sandboxctl::init {
namespace {

std::string destination_of(std::string_view hex) {
  const auto refused = parse_refused_packet(*from_hex(hex));
  if (!refused) return "nothing";
  return strf("{} port {} protocol {}", refused->dialled.address.str(), refused->dialled.port, refused->ip_protocol);
}

/// An IPv4 packet from 192.0.2.1 to 203.0.113.9, in hex.
std::string ipv4_packet(int header_words, int protocol, std::string_view rest) {
  return strf("4{:x}0000000000000040{:02x}0000c0000201cb007109{}", header_words, protocol, rest);
}

TEST(RefusedPacket, IsAnsweredOnlyIfItIsWholeTcpOrUdp) {
  const auto reply = [](const std::string& hex) { return to_hex(unreachable_reply(*from_hex(hex)).value_or("")); };
  const std::string start = ipv4_packet(5, IPPROTO_TCP, "d00001bb00000001");
  EXPECT_EQ(reply(start + "ffff"),
            "450000380000000040017cbacb007109c0000201"
            "0303a82d00000000" +
                start);
  EXPECT_EQ(reply(ipv4_packet(5, IPPROTO_ICMP, "0303000000000000")), "");
  EXPECT_EQ(reply(ipv4_packet(15, IPPROTO_UDP, "d00001bb00000001")), "");
}

TEST(RefusedPacket, GivesItsDestination) {
  EXPECT_EQ(destination_of(ipv4_packet(5, IPPROTO_TCP, "d00001bb")), "203.0.113.9 port 443 protocol 6");
  EXPECT_EQ(destination_of(ipv4_packet(6, IPPROTO_UDP, "01010101d0000035")), "203.0.113.9 port 53 protocol 17");
  EXPECT_EQ(destination_of(strf("6000000000040640{:032}20010db8{:024}d0000050", 0, 7)),
            "2001:db8::7 port 80 protocol 6");
}

TEST(RefusedPacket, HasNoPortUnlessOneIsThere) {
  EXPECT_EQ(destination_of(ipv4_packet(5, IPPROTO_ICMP, "08001234")), "203.0.113.9 port 0 protocol 1");
  EXPECT_EQ(destination_of(ipv4_packet(5, IPPROTO_TCP, "d00001")), "203.0.113.9 port 0 protocol 6");
  EXPECT_EQ(destination_of(ipv4_packet(15, IPPROTO_TCP, "d00001bb")), "203.0.113.9 port 0 protocol 6");
  EXPECT_EQ(destination_of(ipv4_packet(5, IPPROTO_TCP, "").substr(0, 38)), "nothing");
  EXPECT_EQ(destination_of(""), "nothing");
}

TEST(RefusedPacket, AnyBytesGiveAnAddressThatWasInThem) {
  EXPECT_TRUE(rc::check([](const std::vector<char>& bytes) {
    const std::string_view packet(bytes.data(), bytes.size());
    const auto refused = parse_refused_packet(packet);
    RC_ASSERT((refused ? packet.contains(refused->dialled.address.bytes()) : packet.size() < 40));
  }));
}

std::string padded(std::string bytes) {
  bytes.resize((bytes.size() + 3) / 4 * 4);
  return bytes;
}

std::string attribute(uint16_t type, std::string_view value) {
  return padded(std::string(bytes_of(nlattr{static_cast<uint16_t>(value.size() + 4), type})).append(value));
}

TEST(Netlink, ABatchIsAlignedAndNested) {
  NetlinkBatch batch;
  batch.begin(20, 0, "head");
  batch.put_text(1, "lo");
  batch.nest(2, [&] { batch.put_big_endian(3, 0x41424344); });
  batch.begin(21, 0, "next");
  const FdPair pair = must(make_socket_pair());
  must(batch.send(pair.first.get(), "send"));
  shutdown(pair.first.get(), SHUT_WR);

  std::vector<std::pair<uint16_t, std::string>> messages;
  for_each_netlink_message(must(read_all(pair.second.get(), 999)),
                           [&](uint16_t type, std::string_view body) { messages.emplace_back(type, body); });
  const std::string attributes =
      attribute(1, std::string("lo") + '\0') + attribute(2 | NLA_F_NESTED, attribute(3, "ABCD"));
  EXPECT_EQ(messages, (decltype(messages){{20, "head" + attributes}, {21, "next"}}));
  EXPECT_EQ(find_netlink_attribute(find_netlink_attribute(attributes, 2).value_or(""), 3), "ABCD");
  EXPECT_FALSE(find_netlink_attribute(attributes, 3));
}

TEST(Netlink, ARefusalIsTheBatchsError) {
  const FdPair pair = must(make_socket_pair());
  const nlmsghdr header{.nlmsg_len = sizeof(nlmsghdr) + sizeof(int), .nlmsg_type = NLMSG_ERROR};
  must(write_all(pair.second.get(), std::string(bytes_of(header)).append(bytes_of(-EEXIST))));
  NetlinkBatch batch;
  batch.begin(20, 0, "");
  EXPECT_TRUE(fails_with(batch.send(pair.first.get(), "add a route"), "cannot add a route: File exists"));
}

TEST(Netlink, AWrongLengthEndsTheReading) {
  for (const uint16_t length : std::initializer_list<uint16_t>{0, 3, 17, UINT16_MAX}) {
    EXPECT_FALSE(find_netlink_attribute(bytes_of(nlattr{length, 1}), 1)) << length;
    for_each_netlink_message(bytes_of(nlmsghdr{.nlmsg_len = length}),
                             [&](uint16_t, std::string_view) { ADD_FAILURE() << length; });
  }
}

}  // namespace
}  // namespace sandboxctl::init
