#pragma once

/// The records of paused sandboxes: one file each in the state directory's folder `paused`, named by the run's id.

#include "base/state.h"
#include "supervisor/description.h"

namespace sandboxctl::supervisor {

/// What it takes to ask for the same run again. It holds no authority: no policy, lease, placeholder or approval, and
/// of a credential only where it comes from.
struct Paused {
  Description sandbox;
  std::string directory;               ///< Where the flags' relative paths start.
  std::vector<std::string> flags;      ///< Those of `run`.
  std::vector<std::string> variables;  ///< For --env: the names of those to take from whoever resumes it.
};

/// Puts in the record those of `flags`, each "--name" or "--name=value", that a resumed run repeats. It leaves out
/// approvals, and the value of an --env that passes on a variable of the caller's, which may be a secret.
void keep_flags(const std::vector<std::string>& flags, const Environment& caller, Paused& record);

/// The record appears whole and synced, or not at all.
Result<> write_paused(const StateDirectory& state, const Paused& record);

/// Fails with errnum ENOENT if there is none.
Result<Paused> read_paused(const StateDirectory& state, const std::string& run);

Result<std::vector<std::string>> paused_runs(const StateDirectory& state);

/// Keeps other processes from resuming or forgetting it while the descriptor is open. Fails if one is doing so.
Result<Fd> claim_paused(const StateDirectory& state, const std::string& run);

Result<> forget_paused(const StateDirectory& state, const std::string& run);

}  // namespace sandboxctl::supervisor
