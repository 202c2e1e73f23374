#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/state.h"
#include "supervisor/control_messages.h"

namespace sandboxctl::supervisor {

/// The ids of the runs that are going, sorted. It removes the sockets that killed runs have left.
Result<std::vector<std::string>> running_runs(const StateDirectory& state);

/// The running run that `name` stands for: an id, the start of one, or `last`.
Result<std::string> find_running(const StateDirectory& state, const std::string& name);

/// Sends one request to a run's supervisor, and waits for the reply. A reply that is an Error is returned as one. If
/// the run has ended, the errnum is ESRCH.
Result<ControlReply> call_supervisor(const StateDirectory& state, const std::string& run, const ControlRequest& request,
                                     std::chrono::milliseconds patience = std::chrono::seconds(10));

/// Sends the request, and gives the connection on which the run will go on. If the run has ended, the errnum is ESRCH.
Result<Fd> open_lasting(const StateDirectory& state, const std::string& run, const LastingRequest& request);

}  // namespace sandboxctl::supervisor
