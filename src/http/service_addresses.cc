#include "http/service_addresses.h"

#include <array>

namespace sandboxctl::http {

std::vector<names::ApprovedAddress> service_addresses(const std::vector<names::IpAddress>& addresses) {
  const std::array anywhere{*names::IpPrefix::parse("0.0.0.0/0"), *names::IpPrefix::parse("::/0")};
  std::vector<names::ApprovedAddress> approved;
  for (const names::IpAddress& address : addresses) {
    if (const auto verdict = names::ApprovedAddress::approve(address, anywhere, {})) approved.push_back(*verdict);
  }
  return approved;
}

}  // namespace sandboxctl::http
