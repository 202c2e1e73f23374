#pragma once

#include <sys/types.h>

#include "api/sandboxes.h"

namespace sandboxctl::manager {

/// What the sandbox of the process `supervisor` uses, but for Usage::time and Usage::cpu_millis. It reads /proc, the
/// sandbox's cgroup and the workspace's folder, so it may wait for the disk. What cannot be read counts as nothing.
/// Give no `supervisor` for a pod, whose processes are not on this machine.
api::Usage measure_usage(std::optional<pid_t> supervisor, const std::string& run, int workspace_folder,
                         const api::Limits& limits);

}  // namespace sandboxctl::manager
