#pragma once

/// The manager's side of being one of several replicas. docs/replicas.md has the design.

#include "manager/peers.h"

namespace sandboxctl::replicas {

/// A manager::Join.
Result<std::unique_ptr<manager::Peers>> join_replicas(const manager::Joining& joining);

/// The replicas' storage, for a process that is not one of them. It has their keys as they are now, and no sandbox. The
/// references outlive it.
Result<std::unique_ptr<manager::Storage>> open_keys(const StateDirectory& state, const Environment& caller,
                                                    const Clock& clock, Poller& poller);

}  // namespace sandboxctl::replicas
