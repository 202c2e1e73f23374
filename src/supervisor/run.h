#pragma once

#include "base/clock.h"
#include "base/state.h"
#include "supervisor/outcome.h"
#include "supervisor/request.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

/// The life of one run: admits it, builds its sandbox, runs the command, and leaves nothing behind but the audit log.
/// It is an error if the run was not admitted; once there is a log, a failure is part of the Outcome.
///
/// While the command runs, signals to this process are passed on to it. The process must ignore SIGPIPE.
Result<Outcome> run(const Request& request, const StateDirectory& state, const Environment& caller, const Clock& clock);

/// What a run would give its tier, for trying a part of one without a run.
Result<tiers::Host> host_for_trial(const StateDirectory& state, const Environment& caller);

}  // namespace sandboxctl::supervisor
