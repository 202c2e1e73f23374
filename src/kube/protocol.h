#pragma once

/// What the supervisor and sandboxctl-kube say to each other. One helper serves one pod. When the supervisor closes the
/// link, or dies, the helper deletes the pod and exits.

#include <optional>
#include <variant>
#include <vector>

#include "base/result.h"
#include "names/address.h"

namespace sandboxctl::kube {

inline constexpr int kSupervisorLinkFd = 3;
inline constexpr size_t kMaxHelperFrame = size_t{1} << 20;

/// `verify` runs sandboxctl where there is no network, and starts each run's helper outside. This variable then has the
/// number of the run's descriptor for the link.
inline constexpr const char* kLinkVariable = "SANDBOXCTL_KUBE_LINK";

/// What a pod has of its service account.
inline constexpr const char* kServiceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The helper takes the rest from its environment: settings.h.
struct Order {
  std::string run;
  bool is_kata = false;
  std::optional<std::string> image;
  std::optional<uint64_t> cpu_millis;
  std::optional<uint64_t> memory_bytes;
  std::optional<uint64_t> wall_time_seconds;
};

struct Canary {
  std::string description;
  names::Endpoint endpoint;
  bool was_reached = false;  ///< By the pod, before it closed its network.
};

/// The workload can reach no canary. A Port follows for each guest::Port.
struct Admitted {
  std::string warning;
  std::vector<Canary> canaries;  ///< The one on the pod's node, then the one in another pod.
};

/// Comes with a stream.
struct Port {};

/// An Error is the last message: why there is no pod, or why it has gone.
using FromHelper = std::variant<Admitted, Port, Error>;

}  // namespace sandboxctl::kube
