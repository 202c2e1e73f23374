#pragma once

#include "base/link.h"
#include "kube/api.h"

namespace sandboxctl::clerk {

struct Namespaces {
  std::string records;
  std::string pods;
};

/// Carries out the orders of clerk/protocol.h, until the link closes.
Result<> take_orders(kube::Api& api, const Namespaces& namespaces, Link& manager);

}  // namespace sandboxctl::clerk
