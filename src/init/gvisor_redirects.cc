#include "init/gvisor_redirects.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/socket.h>
// These need the C library's own first.
#include <linux/netfilter/nf_nat.h>
#include <linux/netfilter_ipv4/ip_tables.h>

#include <cstring>

#include "base/fd.h"
#include "init/netlink.h"

namespace sandboxctl::init {
namespace {

/// A match or a target: the two have the same head.
std::string table_extension(std::string_view name, std::string_view data) {
  constexpr size_t kHeadBytes = sizeof(xt_entry_target);
  std::string bytes(kHeadBytes + (data.size() + 7) / 8 * 8, '\0');
  bytes.replace(0, 2, bytes_of(static_cast<uint16_t>(bytes.size())));
  bytes.replace(2, name.size(), name);
  return bytes.replace(kHeadBytes, data.size(), data);
}

std::string table_entry(const ipt_ip& addresses, const std::string& match, const std::string& target) {
  const ipt_entry head{.ip = addresses,
                       .target_offset = static_cast<uint16_t>(sizeof(ipt_entry) + match.size()),
                       .next_offset = static_cast<uint16_t>(sizeof(ipt_entry) + match.size() + target.size())};
  return std::string(bytes_of(head)) + match + target;
}

std::string accepting_target() { return table_extension(XT_STANDARD_TARGET, bytes_of(int{-NF_ACCEPT - 1})); }

std::string entry_of(const Redirect& redirect) {
  const ipt_ip addresses{.dst = {htonl(redirect.destination.to_v4())},
                         .dmsk = {htonl(~0U << (32 - redirect.prefix_length))},
                         .proto = redirect.protocol};
  std::string match;
  if (const auto port = redirect.port) {
    match = redirect.protocol == IPPROTO_TCP ? table_extension("tcp", bytes_of(xt_tcp{{0, 65535}, {*port, *port}}))
                                             : table_extension("udp", bytes_of(xt_udp{{0, 65535}, {*port, *port}}));
  }
  if (!redirect.to) return table_entry(addresses, match, accepting_target());
  const uint32_t address = htonl(redirect.to->address.to_v4());
  const uint16_t port = htons(redirect.to->port);
  const nf_nat_ipv4_multi_range_compat range{
      1, {{NF_NAT_RANGE_MAP_IPS | NF_NAT_RANGE_PROTO_SPECIFIED, address, address, {port}, {port}}}};
  return table_entry(addresses, match, table_extension("DNAT", bytes_of(range)));
}

}  // namespace

Result<> install_redirects(std::span<const Redirect> redirects) {
  ipt_replace table{.name = "nat"};
  std::string entries;
  unsigned count = 0;
  const auto add = [&](const std::string& entry) {
    entries += entry;
    ++count;
  };
  for (const unsigned hook : {NF_INET_PRE_ROUTING, NF_INET_LOCAL_IN, NF_INET_LOCAL_OUT, NF_INET_POST_ROUTING}) {
    table.valid_hooks |= 1U << hook;
    table.hook_entry[hook] = static_cast<unsigned>(entries.size());
    if (hook == NF_INET_LOCAL_OUT) {
      for (const Redirect& redirect : redirects) add(entry_of(redirect));
    }
    table.underflow[hook] = static_cast<unsigned>(entries.size());
    add(table_entry({}, "", accepting_target()));
  }
  add(table_entry({}, "", table_extension(XT_ERROR_TARGET, std::string("ERROR").append(25, '\0'))));
  table.num_entries = count;
  table.size = static_cast<unsigned>(entries.size());

  const std::string request = std::string(bytes_of(table)) + entries;
  const Fd raw = TRY(sys_fd(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW), "make a raw socket"));
  TRY(sys(setsockopt(raw.get(), IPPROTO_IP, IPT_SO_SET_REPLACE, request.data(), static_cast<socklen_t>(request.size())),
          "install the packet rules"));
  return {};
}

}  // namespace sandboxctl::init
