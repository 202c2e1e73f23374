#pragma once

#include "base/result.h"

namespace sandboxctl::kube {

/// Whether a ResourceQuota refused an object. The API server tells that from its other 403s by the message alone.
inline bool names_resource_quota(const Error& error) { return error.message.contains("exceeded quota: "); }

}  // namespace sandboxctl::kube
