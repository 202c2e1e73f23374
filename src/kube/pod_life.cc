#include "kube/pod_life.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "base/timestamps.h"
#include "credentials/percent.h"
#include "kube/attachment.h"
#include "kube/manifests.h"
#include "kube/quota.h"

namespace sandboxctl::kube {
namespace {

constexpr std::string_view kInstallTheChart = "install the Helm chart, which makes it: see docs/kubernetes.md";

/// A pod's status lags behind the end of its stream.
constexpr std::chrono::seconds kStatusPatience{15};

/// A failed pod is left for so long, since its own run may be about to read why it failed.
constexpr std::chrono::minutes kFailedPodsStay{10};
constexpr std::chrono::minutes kPendingPodsStay{24 * 60};  // Longer than any run waits.
constexpr size_t kMostSweptAtOnce = 20;

class PodLife {
 public:
  PodLife(http::Loop& loop, Api& api, const Order& order, const Settings& settings, Link& supervisor)
      : loop_(loop), api_(api), order_(order), settings_(settings), supervisor_(supervisor) {}

  /// It ends only with an error.
  Result<> live() {
    TRY(apply_deny_all());
    TRY(create());
    const Json pod = TRY(await_running());
    const std::string node(text_at(pod, "spec", "nodeName"));
    canaries_.push_back(TRY(find_canary("node", "spec.nodeName=" + node, "on the node " + node)));
    canaries_.push_back(TRY(find_canary("pod", "", "in another pod")));
    return carry();
  }

  void clean_up() {
    api_.cancel_on(-1);
    if (!may_exist_) return;
    // If this fails, the pod still ends, since nobody is attached. A later run then removes it.
    if (const auto removed = api_.remove(strf("{}/{}", pods_, name_)); removed) std::ignore = sweep();
  }

 private:
  Result<> apply_deny_all() {
    const std::string policies =
        strf("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies", settings_.pods_namespace);
    const std::string path = strf("{}/{}", policies, kDenyAllName);
    auto policy = api_.get(path);
    if (!policy && policy.error().errnum == ENOENT) policy = api_.create(policies, deny_all_manifest());
    if (!policy && policy.error().errnum == EEXIST) policy = api_.get(path);
    if (!policy) {
      return fail_within(
          strf("cannot apply the NetworkPolicy {}", kDenyAllName), policy.error(),
          policy.error().errnum == EACCES || policy.error().errnum == ENOENT ? std::string(kInstallTheChart) : "");
    }
    if (denies_all(*policy)) return {};
    return fail(strf("the NetworkPolicy {} in {} does not deny all", kDenyAllName, settings_.pods_namespace),
                "delete it, and install the Helm chart again");
  }

  Result<> create() {
    may_exist_ = true;  // Even if no answer comes.
    const auto made = api_.create(pods_, pod_manifest(name_, order_, settings_));
    if (made) return {};
    if (made.error().errnum == EACCES || made.error().errnum == EEXIST) may_exist_ = false;
    if (made.error().errnum == EACCES && names_resource_quota(made.error())) {
      return fail_within("cannot make the pod", {made.error().message, "end another sandbox", EDQUOT});
    }
    if (!made.error().message.contains(strf("RuntimeClass \"{}\" not found", settings_.runtime_class))) {
      return fail_within("cannot make the pod", made.error());
    }
    return fail(strf("the cluster has no runtime class {}", settings_.runtime_class),
                strf("set {} to one from `kubectl get runtimeclass`",
                     order_.is_kata ? "SANDBOXCTL_KUBE_KATA_CLASS" : "SANDBOXCTL_KUBE_RUNTIME_CLASS"));
  }

  Result<Json> await_running() {
    Json last;
    const auto seen = api_.observe(pods_, name_, in(settings_.start_patience), [&](const Json& pod) -> Result<bool> {
      if (auto fault = fault_of(pod, settings_)) return Failure(std::move(*fault));
      last = pod;
      return is_running(pod);
    });
    if (seen) return last;
    if (seen.error().errnum != ETIMEDOUT || last.is_null()) return Failure(seen.error());
    // An autoscaler may yet add a node, so this is no fault until the time is up.
    const auto seconds = settings_.start_patience.count();
    if (const Json* unplaced = condition_of(last, "PodScheduled", "False")) {
      return fail(strf("the pod could not be scheduled in {} s: {:.600}", seconds, text_at(*unplaced, "message")),
                  "lower sandbox.resources, add a node, or raise SANDBOXCTL_KUBE_START_SECONDS");
    }
    return fail(strf("the pod did not start in {} s{}", seconds, last_warning()),
                "if its image is still being pulled, raise SANDBOXCTL_KUBE_START_SECONDS");
  }

  /// A node that lacks the class's handler, or cannot give the pod a network, says so only in an event.
  std::string last_warning() {
    const auto events = api_.list(strf("/api/v1/namespaces/{}/events", settings_.pods_namespace),
                                  {.fields = "type=Warning,involvedObject.name=" + name_});
    return events && !events->items.empty() ? strf(": {:.600}", text_at(events->items.back(), "message")) : "";
  }

  /// One that is not ready would prove nothing by being out of reach.
  Result<Canary> find_canary(std::string_view kind, const std::string& fields, const std::string& where) {
    const auto listed = api_.list(strf("/api/v1/namespaces/{}/pods", settings_.canary_namespace),
                                  {strf("{}={}", kCanaryLabel, kind), fields});
    if (!listed) return fail_within("cannot find the canaries", listed.error(), std::string(kInstallTheChart));
    for (const Json& canary : listed->items) {
      const auto address = names::IpAddress::parse(text_at(canary, "status", "podIP"));
      const auto port = parse_integer<uint16_t>(text_at(canary, "metadata", "annotations", "sandboxctl/port"));
      if (!address || !port || condition_of(canary, "Ready", "True") == nullptr) continue;
      return Canary{strf("the canary {} ({})", where, http::authority_of(*address, *port)), {*address, *port}};
    }
    return fail(strf("no canary is ready {}, in the namespace {}, so nothing shows that the network is closed", where,
                     settings_.canary_namespace),
                std::string(kInstallTheChart));
  }

  Result<> carry() {
    pod::Greeting greeting{.key = random_bytes(pod::OutputCipher::kKeyBytes)};
    for (const Canary& canary : canaries_) greeting.canaries.push_back(canary.endpoint);
    auto stream = api_.open_websocket(
        strf("{}/{}/attach?container={}&stdin=true&stdout=true&stderr=true", pods_, name_, kMainContainer),
        kAttachProtocol);
    if (!stream) return fail_within("cannot attach to the pod", stream.error());
    std::optional<Attachment> attachment(std::in_place, loop_, std::move(*stream), greeting,
                                         std::bind_front(&PodLife::hear, this));
    Error end = attachment->carry(supervisor_.fd()).error();
    if (end.errnum != EPIPE) return Failure(end);
    const std::string last_words(trim(attachment->last_words()));
    attachment.reset();
    if (!last_words.empty()) return fail("the pod gave up: " + last_words);
    api_.cancel_on(-1);  // The supervisor ends the run when the ports close, and then asks why they did.
    std::ignore = api_.observe(pods_, name_, in(kStatusPatience), [&](const Json& pod) -> Result<bool> {
      const auto fault = fault_of(pod, settings_);
      // A pod that ends well has only noticed that the stream did.
      if (fault && text_at(pod, "status", "phase") != "Succeeded") end = *fault;
      if (fault && !at(pod, "metadata", "deletionTimestamp").is_null()) end = *fault;
      return fault.has_value();
    });
    return Failure(end);
  }

  Result<> hear(pod::FromPod message, Fd stream) {
    if (const auto* admission = std::get_if<pod::Admission>(&message); admission != nullptr && !is_admitted_) {
      std::string warning = TRY(judge(*admission));
      is_admitted_ = true;
      for (uint32_t number = 0; Canary & canary : canaries_)
        canary.was_reached = std::ranges::count(admission->reached_by_pod, number++) != 0;
      return supervisor_.send(FromHelper(Admitted{std::move(warning), canaries_}));
    }
    if (!is_admitted_ || !std::holds_alternative<pod::PortOpened>(message) || !stream || ports_++ == guest::kPorts) {
      return fail("the pod sent a message that was not asked for");
    }
    return supervisor_.send(FromHelper(Port{}), std::move(stream));
  }

  /// Gives a warning, or "".
  Result<std::string> judge(const pod::Admission& admission) const {
    std::vector<std::string> reached;
    for (uint32_t number = 0; number < canaries_.size(); ++number) {
      if (std::ranges::count(admission.reached_by_workload, number) != 0)
        reached.push_back(canaries_[number].description);
    }
    std::vector<std::string> causes;
    if (!admission.reached_by_workload.empty()) causes.push_back("the workload could reach " + join(reached, " and "));
    if (admission.left_open) {
      causes.push_back(strf("the runtime class {} does not let the network be closed inside the pod ({:.300})",
                            settings_.runtime_class, admission.left_open->message));
    }
    if (!causes.empty()) return fail(join(causes, ": "), "use gVisor's runtime class");
    if (std::ranges::count(admission.reached_by_pod, 1U) == 0) return std::string();
    return std::string(
        "the cluster does not enforce the deny-all NetworkPolicy, so only the pod's runtime closes its network");
  }

  /// Removes what runs that died have left: pods that have ended, or that never started.
  Result<> sweep() {
    const auto ended = TRY(api_.list(pods_, {kSandboxLabel, "status.phase!=Running"}));
    const auto now = std::chrono::floor<std::chrono::seconds>(SystemClock().since_epoch());
    size_t swept = 0;
    for (const Json& pod : ended.items) {
      const auto made = parse_rfc3339(text_at(pod, "metadata", "creationTimestamp"));
      const std::string_view phase = text_at(pod, "status", "phase");
      const bool is_old = made && *made + (phase == "Failed" ? kFailedPodsStay : kPendingPodsStay) < now;
      if (!at(pod, "metadata", "deletionTimestamp").is_null()) continue;
      if (!is_old && phase != "Succeeded") continue;
      std::ignore = api_.remove(strf("{}/{}", pods_, credentials::percent_encoded(text_at(pod, "metadata", "name"))));
      if (++swept == kMostSweptAtOnce) break;
    }
    return {};
  }

  http::Loop& loop_;
  Api& api_;
  const Order& order_;
  const Settings& settings_;
  Link& supervisor_;
  const std::string pods_ = strf("/api/v1/namespaces/{}/pods", settings_.pods_namespace);
  const std::string name_ = "sandbox-" + order_.run;
  std::vector<Canary> canaries_;
  bool may_exist_ = false;
  bool is_admitted_ = false;
  uint32_t ports_ = 0;
};

}  // namespace

void live_with_pod(http::Loop& loop, Api& api, const Order& order, const Settings& settings, Link& supervisor) {
  api.cancel_on(supervisor.fd());
  PodLife life(loop, api, order, settings, supervisor);
  std::ignore = supervisor.send(FromHelper(life.live().error()));
  life.clean_up();
}

}  // namespace sandboxctl::kube
