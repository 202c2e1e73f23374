#pragma once

/// The two kinds of request between replicas' fronts: a question, and a client's own request that is passed on whole.
/// Being a replica gives no authority. Each carries the client's key or token, which is checked where it arrives.

#include "front/exchange.h"

namespace sandboxctl::front {

/// Has that replica serve the exchange, of whose body nothing may have been read. A request is passed on only once.
void pass_to_replica(http::Loop& loop, Exchange& exchange, const std::string& replica);

/// Whether another replica's Inquiry sent it. No client's request is one, whatever its path.
bool is_question_of_replica(const Exchange& exchange);
void answer_replica(ManagerLink& manager, Exchange& exchange);

}  // namespace sandboxctl::front
