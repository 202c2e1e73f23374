#include "tiers/kubernetes.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "channel/gvisor_plan.h"
#include "guest/file_stream.h"
#include "guest/streams.h"
#include "kube/protocol.h"
#include "pod/protocol.h"
#include "tiers/container_plan.h"
#include "tiers/microvm_companions.h"
#include "tiers/microvm_files.h"
#include "tiers/microvm_links.h"

namespace sandboxctl::tiers {
namespace {

using namespace std::chrono_literals;

/// How long the helper may take to learn why a pod ended, and to delete it.
constexpr std::chrono::seconds kHelperPatience{35};

Result<channel::ContainerPlan> plan_inside_pod(const Spec& spec) {
  ContainerFacts facts{.workspace_folder = spec.workspace_folder};
  // A folder with no path is one that the pod makes.
  if (!facts.workspace_folder && !spec.sandbox.workspace.max_bytes) facts.workspace_folder.emplace();
  channel::ContainerPlan plan = TRY(plan_container(spec, facts));
  TRY(deny_behind_links(plan));
  TRY(label_hard_links(plan, true));
  return plan;
}

/// gVisor's tmpfs charges nothing for folders, and the pod sends before it removes. The host allows for both.
void widen_rooms(std::vector<GuestTree>& mirrored, const std::vector<guest::Folder>& folders) {
  auto tree = mirrored.begin();
  for (const guest::Folder& folder : folders) {
    if (!folder.mirrored) continue;
    guest::Room& room = tree++->shared.room;
    if (folder.kind != guest::Folder::Kind::kOnDisk) room.bytes = 2 * room.bytes + room.entries * guest::kBlockBytes;
  }
}

Result<std::vector<guest::Folder>> folders_for_copies(const std::vector<GuestTree>& served) {
  std::vector<guest::Folder> copies;
  copies.reserve(served.size());
  for (const GuestTree& tree : served) {
    const bool is_file = tree.source && S_ISREG(TRY(stat_of(TRY(channel::reopen(*tree.source)).get())).st_mode);
    copies.push_back({strf("{}/{}", guest::kServedAt, copies.size()), guest::Folder::Kind::kOnDisk, {}, is_file});
  }
  return copies;
}

/// Under gVisor, a server could truncate what it sees read-only of files that the pod can write.
Result<> refuse_narrower_view(const channel::ContainerPlan& server, const channel::ContainerPlan& first) {
  for (const channel::Mount& mount : server.mounts) {
    const auto same = std::ranges::find(first.mounts, mount.target, &channel::Mount::target);
    const bool is_own = std::holds_alternative<channel::MemoryTree>(mount.source);
    if (mount.writable || is_own || (same != first.mounts.end() && !same->writable)) continue;
    return fail(strf("in a pod, {} cannot be read-only for a server and writable for the agent", mount.target),
                "give both the same rights, or use another tier");
  }
  return {};
}

bool is_ready_within(int fd, short events, std::chrono::milliseconds patience) {
  pollfd one{.fd = fd, .events = events};
  return uninterrupted([&] { return poll(&one, 1, static_cast<int>(patience.count())); }) > 0;
}

class Pod final : public Sandbox {
 public:
  explicit Pod(Host host) : host_(std::move(host)) {}

  ~Pod() override {
    kill();
    if (helper_ && !helper_->ends_within(kHelperPatience)) helper_->kill_group();
    if (!helper_ && link_) is_ready_within(link_->fd(), POLLRDHUP, kHelperPatience);
  }

  std::vector<Unenforceable> reserve(const policy::Policy& policy) override {
    workspace::Scratch::sweep(host_.state);
    std::vector<Unenforceable> missing = check_workspace_bound(policy);
    for (const policy::Label& label : policy.filesystem.labels) {
      const auto glob = std::ranges::find_if(label.globs, channel::is_gvisors_own);
      if (glob == label.globs.end()) continue;
      missing.push_back({"filesystem.labels",
                         {strf("{}: in a pod, no watch sees {} read", label.origin, *glob), "deny that path instead"}});
    }
    return missing;
  }

  std::string warning() const override { return warning_; }

  Result<channel::ContainerReady> launch(const Spec& spec, Fd channel) override {
    if (spec.sandbox.min_tier == policy::Tier::kMicrovm && spec.sandbox.tier != policy::Tier::kKata) {
      return fail("the kubernetes tier is below the policy's sandbox.min_tier, since a pod need not be a machine",
                  "use --tier kata or --tier microvm");
    }
    const channel::ContainerPlan container = TRY(plan_inside_pod(spec));
    GuestPlan plan = plan_guest(spec, container, {.free_bytes = UINT64_MAX});
    plan.launch.plan.denied = container.denied;  // The host withholds nothing of the image.
    first_ = plan.launch.plan;
    TRY(order_pod(spec.sandbox));
    TRY(files_.prepare(spec, plan));  // While the pod starts.
    widen_rooms(plan.mirrored, plan.launch.folders);
    auto ports = await_admission();
    if (!ports) return fail_within(strf("the {} tier", policy::to_string(spec.sandbox.tier)), ports.error());
    const auto take = [&](guest::Port port) { return std::move(ports->at(static_cast<size_t>(port))); };

    TRY(channel_.emplace().join(std::move(channel), take(guest::Port::kChannel)));
    control_.emplace(take(guest::Port::kControl), guest::kMaxControlFrame);
    std::vector<guest::Folder> copies = TRY(folders_for_copies(plan.served));
    control_->queue(pod::Launch{std::move(plan.launch.plan), plan.launch.folders, std::move(copies)});
    auto sent = guest::drain_within(*control_, guest::kFilePatience);
    if (sent) sent = files_.copy(plan, take(guest::Port::kServed), take(guest::Port::kMirror));
    if (const auto error = sent ? files_.await_mirror().error : std::nullopt) sent = Failure(*error);
    channel::ContainerReady ready = TRY(await_ready(sent));
    ready.unmatched_labels.resize(std::min(ready.unmatched_labels.size(), container.labels.size()));
    is_running_ = true;
    if (spec.expects_companions) {
      companions_ = TRY(GuestCompanions::open(take(guest::Port::kCompanions), std::bind_front(&Pod::give_up, this)));
    }
    return ready;
  }

  Result<std::unique_ptr<Companion>> launch_companion(const Spec& spec, Fd channel) override {
    CHECK(companions_ != nullptr && first_.has_value());
    const channel::ContainerPlan container = TRY(plan_inside_pod(spec));
    channel::ContainerPlan plan = TRY(plan_guest_companion(container, *first_));
    plan.denied = container.denied;
    TRY(refuse_narrower_view(plan, *first_));
    return companions_->launch(std::move(plan), std::move(channel));
  }

  std::vector<std::string> limits_hit() const override {
    if (!is_running_ || !is_ready_within(control_->fd(), POLLRDHUP, 0ms) || why_pod_ended().errnum != ENOMEM) return {};
    return {"memory_mb"};
  }

  bool has_own_copies() const override { return true; }

  Result<> sync_files() override {
    const guest::FilesReport report = is_running_ ? files_.fetch_changes() : guest::FilesReport{};
    if (!report.error) return {};
    return Failure(report.gave_up ? give_up(*report.error) : *report.error);
  }

  void kill() override {
    if (link_) shutdown(link_->fd(), SHUT_WR);
  }

  // The pod has only copies.
  void await_death() override { files_.await_end(); }

  Error cause_of_loss() override {
    if (const std::scoped_lock lock(mutex_); end_ && end_->errnum != ECANCELED) return *end_;
    const auto said = control_ ? control_->receive<guest::FromGuest>(0ms) : fail("there is no pod");
    const auto* lost = said ? std::get_if<guest::Lost>(&said->message) : nullptr;
    return lost != nullptr ? from_guest(lost->why) : Error{"the sandbox's init has gone"};
  }

 private:
  Result<Fd> link_to_helper() {
    if (const auto given = host_.caller.get(kube::kLinkVariable)) {
      const int fd = parse_integer<int>(*given).value_or(-1);
      const auto status = stat_of(fd);
      if (status && S_ISSOCK(status->st_mode)) return duplicate(fd);
      return fail(strf("{} names no socket", kube::kLinkVariable), "unset it: only `sandboxctl verify` sets it");
    }
    FdPair link = TRY(make_socket_pair());
    helper_.emplace(TRY(start_kube_helper(host_.programs, host_.caller.entries(), link.second.get())));
    return std::move(link.first);
  }

  Result<> order_pod(const policy::Sandbox& sandbox) {
    Fd link = TRY(link_to_helper());
    const policy::Resources& resources = sandbox.resources;
    kube::Order order{host_.run, sandbox.tier == policy::Tier::kKata, sandbox.image, resources.cpu_millis};
    if (resources.memory_mb)
      order.memory_bytes = (*resources.memory_mb << 20) + sandbox.workspace.max_bytes.value_or(0);
    order.wall_time_seconds = resources.wall_time_seconds;
    return link_.emplace(std::move(link), kube::kMaxHelperFrame).send(order);
  }

  Result<std::array<Fd, guest::kPorts>> await_admission() {
    std::array<Fd, guest::kPorts> ports;
    for (size_t count = 0; count < ports.size();) {
      auto received = link_->receive<kube::FromHelper>();
      if (!received) return fail_within("sandboxctl-kube has gone", received.error());
      if (const auto* error = std::get_if<Error>(&received->message)) return Failure(*error);
      if (const auto* admitted = std::get_if<kube::Admitted>(&received->message)) {
        warning_ = admitted->warning;
      } else {
        if (!received->descriptor) return fail("a stream to the pod was lost", "raise `ulimit -n`");
        ports.at(count++) = std::move(received->descriptor);
      }
    }
    return ports;
  }

  /// If the files could not be `sent`, the pod may know why.
  Result<channel::ContainerReady> await_ready(const Result<>& sent) {
    auto said = control_->receive<guest::FromGuest>(sent ? guest::kFilePatience : 2s);
    if (!said && said.error().errnum == EPIPE) return Failure(why_pod_ended());
    if (const auto* lost = said ? std::get_if<guest::Lost>(&said->message) : nullptr)
      return Failure(from_guest(lost->why));
    if (!sent) return fail_within("cannot copy the sandbox's files into the pod", sent.error());
    if (!said) return fail_within("the pod did not set the sandbox up", said.error());
    if (auto* ready = std::get_if<channel::ContainerReady>(&said->message)) return std::move(*ready);
    return fail("the pod sent a message that was not asked for");
  }

  /// Once its ports have closed.
  Error why_pod_ended() const {
    const std::scoped_lock lock(mutex_);
    if (end_) return *end_;
    const auto said = link_->receive<kube::FromHelper>(kHelperPatience);
    const auto* error = said ? std::get_if<Error>(&said->message) : nullptr;
    return end_.emplace(error != nullptr ? *error : Error{"sandboxctl-kube has gone"});
  }

  /// Ends the pod, and gives the first reason that there was for that.
  Error give_up(const Error& why) {
    if (is_ready_within(control_->fd(), POLLRDHUP, 100ms)) return why_pod_ended();
    const std::scoped_lock lock(mutex_);
    kill();
    if (!end_) end_ = Error{"the pod was stopped: " + why.message, why.remedy};
    return *end_;
  }

  Host host_;
  std::string warning_;
  std::optional<channel::ContainerPlan> first_;
  bool is_running_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<Error> end_;  // Why the pod has gone.
  // In this order, so that each is gone before what it used is removed.
  Cgroup no_cgroup_;
  GuestFiles files_{host_, no_cgroup_};
  std::optional<Process> helper_;
  mutable std::optional<Link> link_;
  std::optional<Link> control_;
  std::optional<JoinedSockets> channel_;
  std::unique_ptr<GuestCompanions> companions_;
};

}  // namespace

std::unique_ptr<Sandbox> make_pod(Host host) { return std::make_unique<Pod>(std::move(host)); }

Result<Process> start_kube_helper(const std::string& programs, std::vector<std::string> environment, int link) {
  static_assert(kube::kSupervisorLinkFd == 3);
  return Process::spawn({.program = join_path(programs, "sandboxctl-kube"),
                         .arguments = {"sandboxctl-kube"},
                         .environment = std::move(environment),
                         .descriptors = {-1, -1, -1, link}});
}

std::vector<std::string> cluster_login_paths(const Environment& caller) {
  const std::string all = strf("{}:{}/.kube:{}", caller.get("KUBECONFIG").value_or(""), caller.get("HOME").value_or(""),
                               kube::kServiceAccountFolder);
  std::vector<std::string> paths;
  for (const std::string_view name : split(all, ':')) {
    const auto path = absolute_path(name);
    if (!name.empty() && path && access(path->c_str(), F_OK) == 0) paths.push_back(*path);
  }
  return paths;
}

}  // namespace sandboxctl::tiers
