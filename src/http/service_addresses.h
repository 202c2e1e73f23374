#pragma once

#include <vector>

#include "names/address_class.h"

namespace sandboxctl::http {

/// For a service or proxy that the operator has named: all but a metadata service's. The sandbox has no say in where it
/// is, so it may be on a private network or on this host, as Vault usually is.
std::vector<names::ApprovedAddress> service_addresses(const std::vector<names::IpAddress>& addresses);

}  // namespace sandboxctl::http
