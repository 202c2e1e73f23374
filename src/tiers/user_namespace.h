#pragma once

#include <optional>

#include "base/process.h"
#include "channel/container_plan.h"

namespace sandboxctl::tiers {

/// Process::spawn() into a new user namespace. There root has no power over other users' files, so it may be unable to
/// reach the program, as in a private home. It then runs a sealed copy in memory, which is slower.
Result<Process> spawn_init(SpawnOptions options);

/// Gives the child's new user namespace its one user and group: kSandboxUser inside is `sandbox_id` on the host, or
/// without one the caller.
Result<> map_sandbox_user(const Process& child, std::optional<uint32_t> sandbox_id);

/// For root: a detached copy of the tree, which the sandbox's id might not be able to reach by its path.
Result<Fd> detach_tree(const channel::HostTree& tree);

/// For root: makes the files of the detached tree's owner appear as those of `sandbox_id`, and new files belong to
/// that owner. The program `init` is run for a moment, to hold a namespace.
Result<> lend_tree_to(int tree, uint32_t sandbox_id, const std::string& init);

}  // namespace sandboxctl::tiers
