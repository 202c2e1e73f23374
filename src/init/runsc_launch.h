#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.h"

namespace sandboxctl::init {

/// A detached mount, and where it goes in runsc's root.
struct StagedTree {
  std::string path;
  Fd tree;
};

/// While the host's files are still in reach: runsc, and the folder beside it that newer releases take programs from.
Result<std::vector<StagedTree>> stage_programs(const std::string& runsc);

/// From inside the sandbox's finished root: starts runsc, in namespaces of its own in which it sees that root at
/// kGvisorRoot, and nothing else of the host's. Init under gVisor gets `link`, and this process's kChannelFd. What
/// runsc prints goes to `output`, and so does a failure to start it.
Result<pid_t> start_runsc(std::vector<StagedTree> programs, const std::string& configuration, int link, int output);

}  // namespace sandboxctl::init
