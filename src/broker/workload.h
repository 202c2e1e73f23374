#pragma once

#include "broker/conduct.h"
#include "gateway/gateway.h"

namespace sandboxctl::broker {

/// What judges one sandbox: the agent's, or a server's.
struct Judges {
  decide::Decider& decider;
  gateway::Gateway& gateway;
  Conduct& conduct;
};

/// Init could pass anything. A file that never blocks, for one, would keep the loop from all else.
bool is_stream_socket(const Fd& fd);

/// Acts on what init reports of its workload: connections, queries, execs and reads. Any other message is an error.
Result<> hear_workload(Judges judges, const channel::FromInit& message, Fd stream);

}  // namespace sandboxctl::broker
