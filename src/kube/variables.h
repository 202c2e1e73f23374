#pragma once

/// The names that the server and the processes which talk to a cluster must agree on.

namespace sandboxctl::kube {

inline constexpr const char* kNamespaceVariable = "SANDBOXCTL_KUBE_NAMESPACE";
inline constexpr const char* kLabelsVariable = "SANDBOXCTL_KUBE_LABELS";
inline constexpr const char* kPriorityClassVariable = "SANDBOXCTL_KUBE_PRIORITY_CLASS";

/// The namespace in which replicas of `serve` have their records and leases.
inline constexpr const char* kRecordsVariable = "SANDBOXCTL_KUBE_RECORDS_NAMESPACE";

/// On a pod: the name of the replica that made it.
inline constexpr const char* kReplicaLabel = "sandboxctl/replica";

}  // namespace sandboxctl::kube
