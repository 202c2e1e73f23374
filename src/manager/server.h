#pragma once

#include "manager/manager.h"
#include "manager/options.h"

namespace sandboxctl::manager {

/// The life of a server. Once it is serving, it prints "listening on URL". At SIGTERM or SIGINT it drains: it takes no
/// new sandbox, gives the running ones Options::drain_seconds or until a second signal, pauses those that are left, and
/// returns. SIGHUP has it read its TLS files again.
///
/// A replica that loses its lease ends its sandboxes, and fails.
///
/// `add_requests` adds to the manager's table, and `join` is called for a replica. Call this before starting any
/// thread.
Result<> serve(const Options& options, const Environment& caller, const Clock& clock,
               const std::function<void(Manager&)>& add_requests, const Join& join);

}  // namespace sandboxctl::manager
