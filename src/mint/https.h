#pragma once

#include "mint/call.h"
#include "mint/protocol.h"

namespace sandboxctl::mint {

/// Sends one request to the host of `url`, once its certificate is verified, and blocks until the reply has ended or
/// the config's patience has. It follows no redirect and takes at most kMaxReplyBytes.
Result<Reply> call_over_https(const Config& config, const policy::ServiceUrl& url, const Request& request);

}  // namespace sandboxctl::mint
