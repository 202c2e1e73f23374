#pragma once

#include <string>

#include "decide/denial.h"
#include "http/message.h"

namespace sandboxctl::gateway {

struct DenialReply {
  http::ResponseHead head;
  std::string body;
};

/// The gateway's own answer to a request that it refused (403; 400, 408 or 431 if it could not be read) or could not
/// complete (502). The body is one line of JSON in valid UTF-8, whatever the denial quotes.
DenialReply reply_for(const decide::Denial& denial);

/// The same as a gRPC status, since those clients show no body: PERMISSION_DENIED, or UNAVAILABLE in place of a 502.
DenialReply grpc_reply_for(const decide::Denial& denial);

}  // namespace sandboxctl::gateway
