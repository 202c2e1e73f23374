#pragma once

/// The parts of a refusal that one of the gateway's own checks makes.

#include <string>
#include <string_view>

#include "decide/decider.h"
#include "gateway/request.h"

namespace sandboxctl::gateway {

/// It is not yet on record.
inline decide::Denial built_in(decide::Reason reason, std::string message, std::string remedy = {}) {
  return {reason, std::string(decide::kBuiltInRule), std::move(message), std::move(remedy)};
}

/// What is known of a request, for Decider::refuse(). It borrows from all three.
inline decide::Attempt request_to(const Destination& destination, std::string_view method = {},
                                  std::string_view path = {}) {
  return {audit::Action::kHttpRequest, destination.scheme, destination.host.str(), destination.port, method, path};
}

}  // namespace sandboxctl::gateway
