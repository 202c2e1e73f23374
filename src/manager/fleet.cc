#include "manager/fleet.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "kube/quota.h"
#include "manager/keys.h"
#include "manager/log.h"
#include "manager/narrowing.h"
#include "workspace/store.h"

namespace sandboxctl::manager {
namespace {

using Survives = Storage::Survives;

/// Long enough for the first command of the sandbox that was just handed out.
constexpr std::chrono::milliseconds kRefillDelay{25};

/// Then a supervisor is killed. One that restores or saves a workspace takes as long as it needs.
constexpr std::chrono::seconds kStartPatience{300};
constexpr std::chrono::seconds kKillPatience{60};

constexpr Counters::Family kStarts{"sandbox_start_seconds", "histogram", "From a create or a resume to its answer."};
constexpr Counters::Family kEnds{"sandbox_runs_ended_total", "counter", "Runs that ended, by their cause."};

void count_end(Counters& counters, const SandboxRecord& record, std::string_view cause) {
  counters.add(kEnds, record.tenant, strf("cause=\"{}\"", cause));
}

/// What an earlier pause saved must not be lost to an outage that kept the client from pausing again.
bool would_expire_paused(const SandboxRecord& record) { return !record.info.pauses_at_end && !record.owns_workspace; }

api::Refused refusal_of_start(const Error& error, bool has_workspace) {
  if (error.errnum == EWOULDBLOCK && has_workspace) return api::refuse(409, "workspace_busy", error);
  if (error.errnum == EIDRM) return api::refuse(409, "workspace_removed", error);
  if (error.errnum == ESTALE) return api::refuse(503, "template_changed", error);
  if (error.errnum == EDQUOT && kube::names_resource_quota(error)) return api::refuse(429, "over_quota", error);
  log_error("a sandbox did not start", error);
  constexpr std::array kShortages = {EAGAIN, ENOMEM, EMFILE, ENFILE, ENOSPC, EDQUOT, EUSERS};
  if (std::ranges::count(kShortages, error.errnum) > 0) return api::refuse(429, "over_capacity", error);
  return api::refuse(500, "sandbox_create_failed", error);
}

}  // namespace

Fleet::Fleet(Parts parts, tasks::Timer refill_timer)
    : parts_(parts),
      pool_(parts.launcher, parts.templates, parts.clock,
            [this] { return options_.max_sandboxes - std::min<size_t>(options_.max_sandboxes, count_running()); }),
      refill_timer_(std::move(refill_timer)) {}

Fleet::~Fleet() { parts_.launcher.poller.forget(refill_timer_.fd()); }

Result<std::unique_ptr<Fleet>> Fleet::recover(Parts parts) {
  tasks::Timer timer = TRY(tasks::Timer::make());
  std::unique_ptr<Fleet> fleet(new Fleet(parts, std::move(timer)));
  TRY(parts.launcher.poller.watch(fleet->refill_timer_.fd(), EPOLLIN, [self = fleet.get()](uint32_t) -> Result<> {
    if (!self->refill_timer_.has_fired()) return {};
    self->refill_is_due_ = false;
    self->pool_.refill();
    return {};
  }));
  if (const auto tenants = TRY(live_tenants(parts.storage)); tenants.size() == 1) fleet->sole_tenant_ = tenants[0];

  std::vector<SandboxRecord> records = TRY(parts.storage.sandboxes());
  for (SandboxRecord& record : records) TRY(fleet->recover_one(std::move(record)));
  // Replicas have their runs on the volume and their sandboxes in the cluster, so one can be lost without the other.
  if (parts.peers == nullptr) {
    log_if_failed("cannot look for the workspaces of killed sandboxes", fleet->clear_forgotten_workspaces());
  }
  for (const std::string& flag : parts.launcher.options.warm) {
    const auto names = split(flag, '/');
    if (names.size() != 2) return fail(strf("--warm {} makes no sense", flag), "write TENANT/TEMPLATE");
    const std::string tenant(names[0]);
    const auto chosen = parts.templates.find(tenant, std::string(names[1]));
    if (!chosen) return fail(strf("--warm {}: {}", flag, chosen.error().message));
    if (const auto allowed = fleet->admit_kernel(tenant, **chosen); !allowed) {
      return fail(strf("--warm {}: {}", flag, allowed.error().message));
    }
    fleet->pool_.keep_warm(tenant, (*chosen)->name);
  }
  return fleet;
}

Fleet::Member& Fleet::add_paused(SandboxRecord record) {
  Member& member = members_[record.info.id];
  member = Member{.record = std::move(record), .phase = Phase::kPaused};
  renew_tokens(member);
  return member;
}

Result<> Fleet::recover_one(SandboxRecord record) {
  Member& member = add_paused(std::move(record));
  const api::SandboxInfo& info = member.record.info;
  if (info.state == api::State::kPaused) return {};
  const auto store = workspace::Store::open(parts_.state, member.record.tenant, parts_.clock);
  const auto saved =
      store ? store->find(info.workspace.empty() ? own_workspace(info.id) : info.workspace) : Failure(store.error());
  !store || saved || saved.error().errnum != ENOENT ? note_paused(member) : forget(member, {});
  return store ? Result<>() : Failure(store.error());
}

// A kill forgets the sandbox before its workspace is removed, and a crash can come between. Only a sandbox whose run
// is on record counts as killed, so that a database that was lost or restored costs no files.
Result<> Fleet::clear_forgotten_workspaces() {
  const std::vector<std::string> tenants = TRY(workspace::Store::tenants(parts_.state));
  for (const std::string& tenant : tenants) {
    const workspace::Store store = TRY(workspace::Store::open(parts_.state, tenant, parts_.clock));
    const std::vector<std::string> names = TRY(store.names());
    for (const std::string& name : names) {
      if (!name.starts_with(kOwnWorkspacePrefix)) continue;
      const std::string id = name.substr(kOwnWorkspacePrefix.size());
      if (id.empty() || members_.contains(id)) continue;
      const std::vector<RunRecord> runs = TRY(parts_.storage.runs(tenant, id, 1));
      if (!runs.empty()) parts_.janitor.remove_workspace(tenant, name);
    }
  }
  return {};
}

api::Outcome<> Fleet::create(const api::Caller& caller, api::CreateSandbox request, const Reply<api::Ticket>& reply) {
  const auto chosen = TRY(parts_.templates.find(caller.tenant, request.template_name));
  TRY(check_variables(chosen->policy, request.variables));
  TRY(check_narrowing(chosen->policy, request.narrowing));
  std::string workspace = TRY(admit_workspace(caller.tenant, request.metadata));
  TRY(admit(caller.tenant, *chosen, true));

  const std::string id = to_hex(random_bytes(kSandboxIdBytes));
  Member& member = members_[id];
  member.record = {.info = {.id = id,
                            .template_name = chosen->name,
                            .workspace = std::move(workspace),
                            .metadata = std::move(request.metadata),
                            .narrowing = std::move(request.narrowing),
                            .pauses_at_end = request.pauses_at_end},
                   .tenant = caller.tenant,
                   .variables = std::move(request.variables),
                   .holders = {caller.key_id},
                   .drivers = {caller.key_id}};
  auto launched = launch(member, chosen, request.timeout, [&member, reply](const api::Outcome<>& outcome) {
    if (!outcome) return reply(api::Refused(outcome.error()));
    reply(api::Ticket{member.record.info, member.tokens.access, member.tokens.traffic});
  });
  if (launched) {
    renew_tokens(member);
  } else {
    members_.erase(id);
  }
  return launched;
}

api::Outcome<> Fleet::resume(Member& member, std::chrono::seconds timeout, Settled then) {
  const auto chosen = parts_.templates.find(member.record.tenant, member.record.info.template_name);
  // A 404 would say that the sandbox is not there.
  if (!chosen) return api::refuse(409, chosen.error().code, chosen.error().message);
  TRY(admit(member.record.tenant, **chosen, false));
  TRY(launch(member, *chosen, timeout, std::move(then)));
  member.phase = Phase::kResuming;
  return {};
}

api::Outcome<> Fleet::launch(Member& member, const std::shared_ptr<const Template>& chosen,
                             std::chrono::seconds timeout, Settled then) {
  api::SandboxInfo& info = member.record.info;
  hosted::Launch plan = parts_.launcher.plan(member.record.tenant, *chosen);
  plan.narrowing = info.narrowing;
  if (!info.workspace.empty()) plan.workspace = info.workspace;
  plan.workspace_must_exist = member.phase == Phase::kPaused;
  info.tier = policy::to_string(plan.tier);
  info.limits = limits_of(chosen->policy);

  if (!plan.workspace && !narrows(chosen->policy, info.narrowing)) {
    member.supervised = pool_.take(member.record.tenant, chosen);
    if (!std::exchange(refill_is_due_, true)) refill_timer_.set(kRefillDelay);
  }
  const bool is_warm = member.supervised != nullptr;
  if (is_warm) {
    member.fallback = std::move(plan);
  } else {
    auto started = Supervised::start(parts_.launcher, std::move(plan));
    if (!started) return refusal_of_start(started.error(), false);
    member.supervised = *std::move(started);
  }
  member.on_settled = std::move(then);
  begin(member, timeout, is_warm);
  return {};
}

void Fleet::begin(Member& member, std::chrono::seconds timeout, bool is_warm) {
  member.began = parts_.clock.uptime();
  member.deadline = member.record.info.workspace.empty() ? member.began + kStartPatience : Uptime::max();
  member.supervised->set_handlers({
      .on_serving = [=, this, &member] { on_serving(member, timeout, is_warm); },
      .on_over =
          [=, this, &member](const hosted::Over& over) {
            if (!member.fallback) return on_failed_start(member, over.error.value_or(Error{"it ended at once"}));
            auto started = Supervised::start(parts_.launcher, *std::exchange(member.fallback, std::nullopt));
            if (!started) return on_failed_start(member, started.error());
            member.supervised = *std::move(started);
            begin(member, timeout, false);
          },
  });
  member.supervised->tell(hosted::Begin{own_workspace(member.record.info.id)});
}

void Fleet::on_serving(Member& member, std::chrono::seconds timeout, bool is_warm) {
  const Uptime now = parts_.clock.uptime();
  parts_.counters.observe(kStarts, member.record.tenant, is_warm ? "pool=\"hit\"" : "pool=\"miss\"",
                          now - member.began);
  member.began = now;
  member.fallback.reset();
  member.supervised->set_handlers({
      .on_not_paused =
          [this, &member](const Error& why) {
            log_error("cannot pause the sandbox " + member.record.info.id, why);
            const auto refused = api::refuse(500, "pause_failed", why);
            // Only a client can be left with a sandbox that goes on.
            if (!member.on_settled) return kill(member, "lost", {});
            member.deadline = parts_.clock.uptime() + (member.record.info.ends - moment_now(parts_.clock));
            member.record.expires_paused = would_expire_paused(member.record);
            settle(member, Phase::kRunning, refused);
          },
      .on_over = [this, &member](const hosted::Over& over) { on_over(member, over); },
  });
  api::SandboxInfo& info = member.record.info;
  info.state = api::State::kRunning;
  info.run = member.supervised->run();
  info.started = moment_now(parts_.clock);
  member.record.expires_paused = would_expire_paused(member.record);
  set_timeout(member, timeout, false);
  // Nobody gets a sandbox that a restart would know nothing of.
  if (const auto stored = parts_.storage.put_sandbox(member.record, Survives::kCrash); !stored) {
    log_error("cannot record a sandbox", stored.error());
    std::exchange(member.on_settled, nullptr)(api::or_internal(stored));
    member.record.expires_paused = false;
    return member.phase == Phase::kResuming ? pause(member, "lost", {}) : kill(member, "lost", {});
  }
  settle(member, Phase::kRunning, {});
}

void Fleet::on_failed_start(Member& member, const Error& error) {
  const auto refused = refusal_of_start(error, !member.record.info.workspace.empty());
  member.supervised.reset();
  member.phase == Phase::kResuming ? settle(member, Phase::kPaused, refused) : forget(member, refused);
}

void Fleet::set_timeout(Member& member, std::chrono::seconds timeout, bool only_extend) {
  api::SandboxInfo& info = member.record.info;
  const std::chrono::seconds longest(options_.quotas.of(member.record.tenant, Quotas::Kind::kTimeoutSeconds).value());
  const Uptime now = parts_.clock.uptime();
  Uptime deadline = now + std::clamp<std::chrono::seconds>(timeout, {}, longest);
  if (const auto wall_time = info.limits.wall_time_seconds) {
    // The supervisor keeps the wall time itself, so a pause must come before that.
    const std::chrono::seconds margin(info.pauses_at_end ? 1 : 0);
    deadline = std::min<Uptime>(deadline, member.began + std::chrono::seconds(*wall_time) - margin);
  }
  if (only_extend && deadline <= member.deadline) return;
  member.deadline = deadline;
  info.ends = moment_now(parts_.clock) + std::chrono::round<api::Moment>(deadline - now);
}

void Fleet::pause(Member& member, std::string_view cause, Settled then) {
  count_end(parts_.counters, member.record, cause);
  member.phase = Phase::kPausing;
  member.on_settled = std::move(then);
  member.deadline = Uptime::max();
  member.supervised->tell(hosted::End{.pause = true});
}

void Fleet::kill(Member& member, std::string_view cause, Settled then) {
  member.on_settled = std::move(then);
  if (!member.supervised) return forget(member, {});
  count_end(parts_.counters, member.record, cause);
  member.phase = Phase::kKilling;
  member.deadline = member.record.info.workspace.empty() ? parts_.clock.uptime() + kKillPatience : Uptime::max();
  member.supervised->tell(hosted::End{});
  log_if_failed("cannot forget a sandbox", parts_.storage.remove_sandbox(member.record.info.id));
}

void Fleet::on_over(Member& member, const hosted::Over& over) {
  member.supervised.reset();
  member.samples.clear();
  if (over.error) log_error("the sandbox " + member.record.info.id, *over.error);
  const Error why = over.error.value_or(Error{"the sandbox ended first"});
  const api::Outcome<> saved = over.lost_work ? api::refuse(500, "save_failed", why) : api::Outcome<>();
  if (member.phase == Phase::kKilling) return forget(member, member.record.owns_workspace ? api::Outcome<>() : saved);

  const bool has_workspace = over.is_kept || !member.record.info.workspace.empty();
  bool stays = has_workspace;
  if (member.phase == Phase::kRunning) {
    const bool timed_out = over.status == supervisor::kStatusWallTime;
    count_end(parts_.counters, member.record, timed_out ? "timeout" : over.was_killed ? "operator" : "lost");
    // A failure must not take a saved workspace with it.
    stays = has_workspace && (timed_out ? member.record.info.pauses_at_end : !over.was_killed);
  }
  if (!stays) return forget(member, api::refuse(500, "pause_failed", why));
  note_paused(member);
  settle(member, Phase::kPaused, saved);
}

void Fleet::note_paused(Member& member) {
  api::SandboxInfo& info = member.record.info;
  info.state = api::State::kPaused;
  if (info.workspace.empty()) {
    info.workspace = own_workspace(info.id);
    member.record.owns_workspace = true;
  }
  store(member, Survives::kPowerCut);
}

void Fleet::store(const Member& member, Survives survives) {
  log_if_failed("cannot record the sandbox " + member.record.info.id,
                parts_.storage.put_sandbox(member.record, survives));
}

void Fleet::forget(Member& member, const api::Outcome<>& outcome) {
  const SandboxRecord& record = member.record;
  const std::string id = record.info.id;
  if (member.phase != Phase::kKilling) log_if_failed("cannot forget a sandbox", parts_.storage.remove_sandbox(id));
  if (record.owns_workspace) parts_.janitor.remove_workspace(record.tenant, record.info.workspace);
  const auto gone = members_.extract(id);
  settle(member, Phase::kKilling, outcome);
}

// The requests that waited may destroy the member.
void Fleet::settle(Member& member, Phase phase, const api::Outcome<>& outcome) {
  member.phase = phase;
  const auto waiting = std::exchange(member.waiting, {});
  if (const Settled then = std::exchange(member.on_settled, nullptr)) then(outcome);
  for (const auto& try_again : waiting) try_again();
}

void Fleet::keep_time() {
  const Uptime now = parts_.clock.uptime();
  const api::Moment today = moment_now(parts_.clock);
  Turn turn(parts_.clock);
  for (auto next = members_.begin(); next != members_.end() && turn.has_time();) {
    Member& member = (next++)->second;
    if (member.phase == Phase::kPaused) {
      if (!member.is_leaving && has_expired(member.record, today)) forget(member, {});
    } else if (now < member.deadline) {
      continue;
    } else if (member.phase != Phase::kRunning) {
      member.supervised->kill();
    } else {
      member.record.info.pauses_at_end ? pause(member, "timeout", {}) : kill(member, "timeout", {});
    }
  }
  if (parts_.peers != nullptr) release_paused();
}

void Fleet::tend() {
  pool_.tend();
  log_if_failed("cannot look for revoked keys", act_on_revocations());
  if (parts_.peers != nullptr && !draining_) take_over();
}

void Fleet::drain() {
  draining_ = true;
  pool_.close();
}

void Fleet::pause_all() {
  for (auto& [id, member] : members_) {
    if (member.phase == Phase::kRunning) pause(member, "drain", {});
  }
}

bool Fleet::has_processes() const { return count_running() > 0 || pool_.has_processes(); }

}  // namespace sandboxctl::manager
