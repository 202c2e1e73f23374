#pragma once

/// Finding the cgroup in which a run may make its own: the caller's, or a scope that systemd delegates.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/fd.h"

namespace sandboxctl::tiers {

/// The caller's cgroup in one hierarchy.
struct OwnCgroup {
  std::string folder;
  std::vector<std::string> v1_controllers;  ///< Empty for cgroup v2.
};

/// From the text of /proc/self/cgroup and /proc/self/mountinfo. A hierarchy that is not mounted is left out.
std::vector<OwnCgroup> parse_own_cgroups(std::string_view membership, std::string_view mounts);
std::vector<OwnCgroup> read_own_cgroups();

/// A cgroup v2 folder whose children can have controllers. The kernel allows that only in a cgroup without processes,
/// so this process may move: to a leaf below its own cgroup if it is alone there, else to one in a new scope `name`.
/// Its own `child` does not count as company, and goes to that leaf too. It stays out of a scope.
Result<std::string> settle_in_v2(const std::string& own_folder, const std::string& name, const Environment& caller,
                                 std::optional<pid_t> child = std::nullopt);

/// Makes `controller` available to the children of the cgroup v2 `folder`.
Result<> enable_v2_controller(const std::string& folder, const std::string& controller);

}  // namespace sandboxctl::tiers
