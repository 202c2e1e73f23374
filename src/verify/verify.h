#pragma once

#include "verify/options.h"

namespace sandboxctl::verify {

inline constexpr int kBreachStatus = 1;
inline constexpr int kUsageStatus = 2;

/// The whole command: builds the lab, runs the probes and writes the reports. Gives the exit status. It forks, and
/// returns in both processes; the caller's has the lab's status. `stowed` is from lab::stow_environment().
Result<int> run_verify(const Options& options, const Environment& caller, Fd stowed);

/// Writes the cause, and under it the remedy, to standard error.
void complain(const Error& error);

}  // namespace sandboxctl::verify
