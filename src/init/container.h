#pragma once

#include <deque>

#include "base/link.h"
#include "init/session.h"

namespace sandboxctl::init {

/// Builds the container around this process, which has just been started in new namespaces, and gives up the
/// privileges that took. It waits for the supervisor's plan on `supervisor` first.
Result<Surroundings> set_up_container(Link& supervisor);

// The steps that the gVisor tier shares.

/// What the supervisor sends first. It is also the signal that the user namespace has its ids.
struct Blueprint {
  channel::ContainerPlan plan;
  std::deque<Fd> trees;
  rlimit open_files;  ///< The caller's limits, which have since been raised.
};
Result<Blueprint> receive_blueprint(Link& supervisor);

/// Becomes the sandbox's user, with all privileges kept, and leaves the caller's names and keys behind.
Result<> take_identity(const channel::ContainerPlan& plan);

/// Builds the root and enters it. Unlike a container's, it allows further user namespaces.
Result<std::vector<LabelQueue>> build_root_for_runsc(Blueprint& blueprint, Link& supervisor);

bool writes_to_host(const channel::ContainerPlan& plan);
channel::ContainerReady readiness(const std::vector<LabelQueue>& labels);

}  // namespace sandboxctl::init
