#pragma once

/// How sandboxes in the lab come to be pods, while the lab has no network and no kubeconfig.
///
/// One process, the doorkeeper, stays outside. It starts a sandboxctl-kube for each run, as the run would have itself,
/// and hands in the socket of kube/protocol.h. All that can be asked over that is one pod, and its streams.

#include <sys/types.h>

#include "base/environment.h"
#include "base/link.h"
#include "kube/protocol.h"
#include "policy/policy.h"

namespace sandboxctl::lab {

/// A file in memory with all of `caller`, which survives an exec. An exec plugin may need any variable.
Result<Fd> stow_environment(const Environment& caller);

class ClusterDoor {
 public:
  /// Forks the doorkeeper, which alone reads `stowed`. As for a run, no plugin is looked for in a folder that `files`
  /// lets a sandbox write. The process must have one thread.
  static Result<ClusterDoor> open(Fd stowed, const policy::Filesystem& files);

  /// A link to a new helper. The helper deletes its pod once every copy of the link is closed.
  Result<Fd> link_for_run();

  /// Has a pod like the sandbox's admitted, with no command, and gives the canaries as that pod found them.
  Result<std::vector<kube::Canary>> survey_canaries(const policy::Sandbox& sandbox);

  /// For the process that opened it, once the lab has ended: waits until the helpers have.
  void close();

 private:
  ClusterDoor(Link link, pid_t keeper) : link_(std::move(link)), keeper_(keeper) {}

  Link link_;
  pid_t keeper_;
};

}  // namespace sandboxctl::lab
