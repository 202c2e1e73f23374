#pragma once

/// What the gVisor tier adds to a ContainerPlan. Init runs twice there: on the host's kernel, where it builds the root
/// and starts runsc, and as the first process under gVisor.

#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "channel/container_plan.h"

namespace sandboxctl::channel {

/// Init's first argument in each of the two places. On the host, the second is runsc's path.
inline constexpr std::string_view kGvisorHostMode = "gvisor-host";
inline constexpr std::string_view kGvisorInsideMode = "gvisor";

/// Where runsc finds the sandbox's finished root.
inline constexpr std::string_view kGvisorRoot = "/root";

/// gVisor runs init by a path. This folder is free for it, since no sandbox has the host's, and gVisor's is left out.
inline constexpr std::string_view kGvisorInitFolder = "/sys";
inline constexpr std::string_view kGvisorInit = "/sys/sandboxctl-init";
inline constexpr std::string_view kGvisorMask = "/sys/mask";  ///< An empty file that nobody may open.

/// gVisor makes /proc and /dev itself, so no mount or watch of the host's reaches into them. And it needs init's
/// folder until init runs.
inline bool is_gvisors_own(std::string_view path) {
  if (path_beneath(path, "/dev/shm")) return false;
  return path_beneath(path, "/proc") || path_beneath(path, "/dev") || path_beneath(path, kGvisorInitFolder);
}

/// A mount whose files gVisor must not cache, since others may change them or are to see its changes.
struct UncachedMount {
  std::string target;
  bool writable = false;
  std::string text;  ///< Its part of the configuration, which is complete without it.
};

/// From the supervisor to init on the host, after the ContainerPlan and its trees.
struct RunscPlan {
  std::string configuration;  ///< An OCI config.json.
  std::vector<UncachedMount> uncached;
};

/// From init on the host to init inside, which answers with a SetUpReport.
struct GvisorPlan {
  std::string workspace;
  NetworkPlan network;
  ProcessLimits limits;
  uint64_t callers_open_files = 0;
  uint64_t most_open_files = 0;
  bool writes_to_host = false;
  std::vector<std::string> denied;  ///< The globs in gVisor's own folders.
};

}  // namespace sandboxctl::channel
