// What is told of sandboxes.

#include <algorithm>

#include "base/text.h"
#include "manager/fleet.h"
#include "manager/keys.h"
#include "manager/usage.h"
#include "tiers/kubernetes.h"

namespace sandboxctl::manager {
namespace {

constexpr size_t kMaxSamples = 60;
constexpr size_t kMaxSampleAskers = 2048;
constexpr std::chrono::seconds kSampleIsFresh{1};

constexpr Counters::Family kSandboxes{"sandboxes", "gauge", "Sandboxes that are running, paused, or warm in the pool."};
constexpr Counters::Family kQuota{"sandboxes_quota", "gauge", "How many sandboxes the tenant may have running."};
constexpr Counters::Family kCapacity{"sandboxes_capacity", "gauge", "How many sandboxes the server may have running."};

/// A place in a list, which stays good when sandboxes come and go.
using ListPlace = std::pair<int64_t, std::string_view>;

ListPlace place_of(const api::SandboxInfo* sandbox) { return {sandbox->started.count(), sandbox->id}; }

bool passes_filters(const api::SandboxInfo& sandbox, const api::ListSandboxes& request) {
  const auto has = [&](const api::Pair& pair) { return std::ranges::count(sandbox.metadata, pair) > 0; };
  return request.state.value_or(sandbox.state) == sandbox.state && sandbox.started >= request.started_from &&
         (request.template_name.empty() || request.template_name == sandbox.template_name) &&
         std::ranges::all_of(request.metadata, has);
}

}  // namespace

api::Outcome<const SandboxRecord*> Fleet::find(const std::string& tenant, const std::string& id) const {
  const auto found = members_.find(id);
  if (found != members_.end() && found->second.is_visible() && found->second.record.tenant == tenant) {
    return &found->second.record;
  }
  if (const SharedSandbox* shared = find_shared(id); shared != nullptr && shared->record.tenant == tenant) {
    return &shared->record;
  }
  return api::refuse(404, "no_such_sandbox", "the sandbox was not found; it may have been killed, or timed out");
}

std::vector<const SandboxRecord*> Fleet::of_tenant(const std::string& tenant) const {
  std::vector<const SandboxRecord*> records = shared_of_tenant(tenant);
  for (const auto& [id, member] : members_) {
    if (member.is_visible() && member.record.tenant == tenant) records.push_back(&member.record);
  }
  return records;
}

api::Outcome<api::SandboxPage> Fleet::list(const std::string& tenant, const api::ListSandboxes& request) const {
  const auto comes_first = [&](const ListPlace& a, const ListPlace& b) { return request.oldest_first ? a < b : b < a; };
  if (request.metadata.size() > kMaxMetadataMembers) {
    return api::refuse(400, "invalid_request", strf("a filter takes at most {} pairs", kMaxMetadataMembers));
  }
  std::optional<ListPlace> after;
  if (!request.after.empty()) {
    const auto halves = split(request.after, '-');
    const auto started = parse_integer<int64_t>(halves[0]);
    if (!started || halves.size() != 2) return api::refuse(400, "invalid_request", "nextToken is not one of ours");
    after.emplace(*started, halves[1]);
  }
  std::vector<const api::SandboxInfo*> chosen;
  for (const SandboxRecord* record : of_tenant(tenant)) {
    if (passes_filters(record->info, request) && (!after || comes_first(*after, place_of(&record->info)))) {
      chosen.push_back(&record->info);
    }
  }
  std::ranges::sort(chosen, comes_first, place_of);
  api::SandboxPage page;
  if (request.most && *request.most > 0 && chosen.size() > *request.most) {
    chosen.resize(*request.most);
    page.next = strf("{}-{}", chosen.back()->started.count(), chosen.back()->id);
  }
  page.sandboxes.reserve(chosen.size());
  for (const api::SandboxInfo* sandbox : chosen) page.sandboxes.push_back(*sandbox);
  return page;
}

api::Outcome<> Fleet::measure(Manager& manager, Member& member, const SamplesReply& reply) {
  const auto& samples = member.samples;
  if (member.phase != Phase::kRunning ||
      (!samples.empty() && moment_now(parts_.clock) - samples.back().time < kSampleIsFresh)) {
    reply(std::vector(samples.begin(), samples.end()));
    return {};
  }
  const std::string& id = member.record.info.id;
  Sampling& sampling = sampling_[member.record.tenant];
  if (sampling.askers.size() >= kMaxSampleAskers) {
    return api::refuse(429, "too_many_requests", "this tenant has too many requests for metrics waiting; try again");
  }
  const bool was_idle = sampling.due.empty();
  if (!sampling.askers.contains(id)) sampling.due.push_back(id);
  sampling.askers.emplace(id, reply);
  if (was_idle) sample_next(manager, member.record.tenant);
  return {};
}

void Fleet::sample_next(Manager& manager, const std::string& tenant) {
  Sampling& sampling = sampling_.at(tenant);
  while (!sampling.due.empty()) {
    const auto found = members_.find(sampling.due.front());
    if (found == members_.end() || found->second.phase != Phase::kRunning) {
      answer_oldest(sampling, {});
      continue;
    }
    const Member& member = found->second;
    const api::SandboxInfo& info = member.record.info;
    const auto conclude = [this, &manager, &sampling, tenant, id = info.id, run = info.run](const api::Usage& usage) {
      add_sample(id, run, usage);
      answer_oldest(sampling, {});
      sample_next(manager, tenant);
    };
    const auto tier = policy::parse_tier(info.tier);
    const auto pid = tier && tiers::runs_in_pods(*tier) ? std::nullopt : std::optional(member.supervised->pid());
    const auto started =
        manager.in_background([conclude, pid, run = info.run, folder = member.supervised->workspace_folder(),
                               limits = info.limits]() -> std::function<void()> {
          return std::bind_front(conclude, measure_usage(pid, run, folder->get(), limits));
        });
    if (started) return;
    answer_oldest(sampling, started);
  }
}

void Fleet::add_sample(const std::string& id, const std::string& run, api::Usage usage) {
  const auto found = members_.find(id);
  if (found == members_.end() || found->second.phase != Phase::kRunning || found->second.record.info.run != run) return;
  std::deque<api::Usage>& kept = found->second.samples;
  const api::Usage before = kept.empty() ? api::Usage{found->second.record.info.started} : kept.back();
  usage.time = moment_now(parts_.clock);
  // A process that ends unawaited takes its time with it.
  usage.cpu_microseconds = std::max(usage.cpu_microseconds, before.cpu_microseconds);
  const auto milliseconds = static_cast<uint64_t>(std::max<int64_t>((usage.time - before.time).count(), 1));
  usage.cpu_millis = (usage.cpu_microseconds - before.cpu_microseconds) / milliseconds;
  if (kept.size() == kMaxSamples) kept.pop_front();
  kept.push_back(usage);
}

void Fleet::answer_oldest(Sampling& sampling, const api::Outcome<>& outcome) {
  const std::string id = std::move(sampling.due.front());
  sampling.due.pop_front();
  api::Outcome<std::vector<api::Usage>> answer;
  if (!outcome) {
    answer = api::Refused(outcome.error());
  } else if (const auto found = members_.find(id); found != members_.end()) {
    answer->assign(found->second.samples.begin(), found->second.samples.end());
  }
  while (const auto asker = sampling.askers.extract(id)) asker.mapped()(answer);
}

void Fleet::report(const std::vector<std::string>& tenants) const {
  Counters& counters = parts_.counters;
  counters.set(kCapacity, "", "", options_.max_sandboxes);
  for (const std::string& tenant : tenants) {
    auto records = of_tenant(tenant);
    // So that the replicas' figures add up.
    std::erase_if(records, [this](const SandboxRecord* one) {
      return one->info.state == api::State::kRunning && !members_.contains(one->info.id);
    });
    const auto paused = std::ranges::count(records, api::State::kPaused, [](auto* one) { return one->info.state; });
    counters.set(kSandboxes, tenant, "state=\"running\"", static_cast<double>(std::ssize(records) - paused));
    counters.set(kSandboxes, tenant, "state=\"paused\"", static_cast<double>(paused));
    counters.set(kSandboxes, tenant, "state=\"warm\"", static_cast<double>(pool_.built_for(tenant)));
    counters.set(kQuota, tenant, "", static_cast<double>(options_.quotas.of(tenant, Quotas::Kind::kSandboxes).value()));
  }
}

}  // namespace sandboxctl::manager
