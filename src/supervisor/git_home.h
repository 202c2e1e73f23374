#pragma once

#include <optional>

#include "base/glob.h"
#include "channel/container_plan.h"

namespace sandboxctl::supervisor {

/// Where git keeps the repository of a linked worktree or a submodule, whose `.git` is only a file that points there.
/// See gitrepository-layout(5).
struct GitHome {
  channel::HostTree shared;              ///< Objects, refs and configuration.
  std::optional<channel::HostTree> own;  ///< A linked worktree's HEAD and index.
};

/// Nothing if the project's `.git` is not a file. Anyone who could write to the project could make that file point at
/// another repository of the operator's, so it is an error unless the repository points back at the project.
Result<std::optional<GitHome>> find_git_home(const channel::HostTree& project);

}  // namespace sandboxctl::supervisor
