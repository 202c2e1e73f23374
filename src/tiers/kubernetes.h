#pragma once

#include "tiers/tier.h"

namespace sandboxctl::tiers {

/// Whether the tier's sandboxes are pods. Their root is then an image of the cluster's, and never the host's.
inline bool runs_in_pods(policy::Tier tier) { return tier == policy::Tier::kKubernetes || tier == policy::Tier::kKata; }

/// The kubernetes and kata tiers. sandboxctl-kube makes the pod and carries its ports (src/kube), and sandboxctl-pod is
/// its PID 1 (src/pod). Files and companions travel as they do to a microVM.
std::unique_ptr<Sandbox> make_pod(Host host);

/// Starts the helper for one pod. `link` is its end of kube/protocol.h, and `environment` says how it logs in.
Result<Process> start_kube_helper(const std::string& programs, std::vector<std::string> environment, int link);

/// The kubeconfig files and folders, and the service account's, that exist. No sandbox may see or change them.
std::vector<std::string> cluster_login_paths(const Environment& caller);

}  // namespace sandboxctl::tiers
