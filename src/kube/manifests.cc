#include "kube/manifests.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "pod/protocol.h"

namespace sandboxctl::kube {
namespace {

using boost::json::array;
using boost::json::object;

/// What a pod gets beyond the wall time, for copying files in and out.
constexpr uint64_t kDeadlineMarginSeconds = 600;

constexpr std::array<std::string_view, 4> kPullFaults = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName",
                                                         "ErrImageNeverPull"};

template <typename Element>
array array_of(Element element) {
  array made;
  made.emplace_back(std::move(element));
  return made;
}

object sandbox_labels() { return {{kSandboxLabel, "true"}}; }

// The pod's own cgroup has a limit only if every container has one.
object container_of(const char* name, const std::string& image, const char* program, std::string_view mode,
                    const Order& order) {
  object limits;
  if (order.cpu_millis) limits["cpu"] = strf("{}m", *order.cpu_millis);
  if (order.memory_bytes) limits["memory"] = strf("{}", *order.memory_bytes);
  return {{"name", name},
          {"image", image},
          {"command", array{program, mode}},
          {"workingDir", "/"},
          {"resources", object{{"limits", limits}}},
          {"volumeMounts",
           array_of(object{{"name", "program"}, {"mountPath", pod::kVolume}, {"readOnly", mode != pod::kDeliverMode}})},
          {"securityContext", object{{"allowPrivilegeEscalation", false},
                                     {"readOnlyRootFilesystem", true},
                                     // Not for the whole pod, or its pause process would count against pids_max.
                                     {"runAsUser", channel::kSandboxUser},
                                     {"runAsGroup", channel::kSandboxUser},
                                     {"capabilities", object{{"drop", array_of("ALL")}}}}}};
}

std::optional<Error> fault_of_container(const Json& container, const Settings& settings) {
  const bool is_main = text_at(container, "name") == kMainContainer;
  const Json& waiting = at(container, "state", "waiting");
  const std::string_view reason = text_at(waiting, "reason");
  if (std::ranges::count(kPullFaults, reason) != 0) {
    return Error{strf("the node cannot pull the image {}: {:.600}", is_main ? settings.image : settings.init_image,
                      text_at(waiting, "message")),
                 "check its name, and the imagePullSecrets of the namespace's default service account"};
  }
  if (reason.ends_with("Error")) return Error{strf("the pod cannot start: {:.600}", text_at(waiting, "message"))};

  const Json& ended = at(container, "state", "terminated");
  const Json& code = member(ended, "exitCode");
  if (!code.is_int64() || (!is_main && code.get_int64() == 0)) return std::nullopt;
  if (text_at(ended, "reason") == "OOMKilled") {
    return Error{"the sandbox ran out of memory, and the kernel killed its pod", "raise sandbox.resources.memory_mb",
                 ENOMEM};
  }
  const std::string_view said = text_at(ended, "message");
  return Error{strf("the pod's container {} exited with status {}{}{:.600}", text_at(container, "name"),
                    code.get_int64(), said.empty() ? "" : ": ", said),
               is_main ? "" : "check that SANDBOXCTL_KUBE_INIT_IMAGE is this release's own image"};
}

}  // namespace

Json pod_manifest(const std::string& name, const Order& order, const Settings& settings) {
  object main = container_of(kMainContainer, settings.image, pod::kProgram, pod::kCarrierMode, order);
  main["stdin"] = true;
  main["stdinOnce"] = true;  // So the pod ends when we detach, however that comes about.
  object spec{
      {"runtimeClassName", settings.runtime_class},
      {"restartPolicy", "Never"},
      {"terminationGracePeriodSeconds", 1},
      {"automountServiceAccountToken", false},
      {"enableServiceLinks", false},
      {"securityContext", object{{"runAsNonRoot", true}, {"seccompProfile", object{{"type", "RuntimeDefault"}}}}},
      {"volumes", array_of(object{{"name", "program"}, {"emptyDir", object()}})},
      {"initContainers",
       array_of(container_of("deliver", settings.init_image, pod::kProgramInImage, pod::kDeliverMode, order))},
      {"containers", array_of(std::move(main))}};
  if (order.wall_time_seconds) {
    spec["activeDeadlineSeconds"] = std::min<uint64_t>(*order.wall_time_seconds, INT32_MAX / 2) +
                                    static_cast<uint64_t>(settings.start_patience.count()) + kDeadlineMarginSeconds;
  }
  if (!settings.priority_class.empty()) spec["priorityClassName"] = settings.priority_class;
  object labels = sandbox_labels();
  for (const std::string_view label : split(settings.labels, ',')) {
    const size_t equals = std::min(label.find('='), label.size());
    if (!label.empty()) labels.emplace(label.substr(0, equals), label.substr(std::min(equals + 1, label.size())));
  }
  return object{{"apiVersion", "v1"},
                {"kind", "Pod"},
                {"metadata", object{{"name", name}, {"labels", std::move(labels)}}},
                {"spec", std::move(spec)}};
}

Json deny_all_manifest() {
  return object{{"apiVersion", "networking.k8s.io/v1"},
                {"kind", "NetworkPolicy"},
                {"metadata", object{{"name", kDenyAllName}}},
                {"spec", object{{"podSelector", object{{"matchLabels", sandbox_labels()}}},
                                {"policyTypes", array{"Ingress", "Egress"}}}}};
}

bool denies_all(const Json& policy) {
  const Json& spec = member(policy, "spec");
  const Json& selector = member(spec, "podSelector");
  const Json ours = deny_all_manifest();
  return (loose_json::members(selector).empty() || selector == at(ours, "spec", "podSelector")) &&
         elements(member(spec, "ingress")).empty() && elements(member(spec, "egress")).empty() &&
         std::ranges::is_permutation(elements(member(spec, "policyTypes")), elements(at(ours, "spec", "policyTypes")));
}

const Json* condition_of(const Json& pod, std::string_view type, std::string_view status) {
  for (const Json& condition : elements(at(pod, "status", "conditions"))) {
    if (text_at(condition, "type") == type && text_at(condition, "status") == status) return &condition;
  }
  return nullptr;
}

bool is_running(const Json& pod) {
  return std::ranges::any_of(elements(at(pod, "status", "containerStatuses")), [](const Json& container) {
    return text_at(container, "name") == kMainContainer && at(container, "state", "running").is_object();
  });
}

std::optional<Error> fault_of(const Json& pod, const Settings& settings) {
  const Json& status = member(pod, "status");
  const Json* disruption = condition_of(pod, "DisruptionTarget", "True");
  if (disruption != nullptr || text_at(status, "reason") == "Evicted") {
    return Error{strf("the pod was evicted: {:.600}", text_at(disruption != nullptr ? *disruption : status, "message")),
                 "run it again; a named workspace goes on from its last checkpoint"};
  }
  if (pod.is_null() || !at(pod, "metadata", "deletionTimestamp").is_null()) return Error{"the pod was deleted"};
  if (text_at(status, "phase") == "Failed" && !text_at(status, "reason").empty()) {
    return Error{strf("the pod failed ({:.100}): {:.600}", text_at(status, "reason"), text_at(status, "message"))};
  }
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : elements(member(status, list))) {
      if (auto fault = fault_of_container(container, settings)) return fault;
    }
  }
  return std::nullopt;
}

}  // namespace sandboxctl::kube
