#include "manager/server.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "api/status.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "confine/privileges.h"
#include "kube/variables.h"
#include "manager/fleet.h"
#include "manager/front_process.h"
#include "manager/keys.h"
#include "manager/log.h"
#include "manager/premises.h"
#include "policy/waivers.h"
#include "tiers/kubernetes.h"
#include "upkeep/export_service.h"

namespace sandboxctl::manager {
namespace {

constexpr std::chrono::milliseconds kTick{100};
constexpr std::chrono::seconds kTendingInterval{1};

/// Between two starts of the front, and for its last replies.
constexpr std::chrono::seconds kFrontInterval{1};
constexpr std::chrono::seconds kFrontEndPatience{3};

/// What is unsent after this waits for the next start.
constexpr std::chrono::seconds kExportPatience{5};

constexpr Counters::Family kFrontRestarts{"front_restarts_total", "counter",
                                          "Times that the front had to be replaced."};
constexpr Counters::Family kExported{"audit_records_exported_total", "counter", "By the collectors' answers."};
constexpr Counters::Family kUnsentLogs{"audit_logs_waiting", "gauge",
                                       "Logs that are being written, or have unsent records."};
constexpr Counters::Family kDraining{"draining", "gauge", "1 while the server is stopping."};

Result<Fd> watch_signals() {
  sigset_t held;
  sigemptyset(&held);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&held, signal);
  pthread_sigmask(SIG_BLOCK, &held, nullptr);
  return sys_fd(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals");
}

Result<> check_tenants(const Options& options, Storage& storage) {
  const std::vector<std::string> tenants = TRY(live_tenants(storage));
  if (tenants.empty()) log_line("there is no API key yet; make one with: sandboxctl keys create --tenant NAME");
  if (tenants.size() < 2 || has_own_kernel(options.tier) || options.allow_shared_kernel) return {};
  return fail(strf("{} tenants have keys, and on the {} tier their sandboxes would share the host's kernel",
                   tenants.size(), policy::to_string(options.tier)),
              "add --tier gvisor; or, if the tenants trust each other, --allow-shared-kernel");
}

Result<> check_replica_flags(const Options& options, bool is_replica) {
  if (is_replica == options.peer_listen.empty()) {
    return fail(strf("a replica needs both --peer-listen and {}", kube::kRecordsVariable),
                "give both, or for a lone server neither: see docs/replicas.md");
  }
  if (!is_replica || tiers::runs_in_pods(options.tier)) return {};
  return fail("replicas need sandboxes that another can end, which pods are", "add --tier kubernetes or --tier kata");
}

class Server {
 public:
  /// All outlive it.
  Server(const Options& options, const Listening& listening, Manager& manager, Fleet& fleet, Janitor& janitor,
         Counters& counters, const upkeep::ExportService& exports, Turn& supervisors_turn)
      : options_(options),
        listening_(listening),
        manager_(manager),
        fleet_(fleet),
        janitor_(janitor),
        counters_(counters),
        exports_(exports),
        supervisors_turn_(supervisors_turn) {}

  Result<> run() {
    add_own_requests();
    program_ = TRY(sibling_program("sandboxctl-front"));
    tls_ = TRY(read_tls_identity(options_));
    const Fd signals = TRY(watch_signals());
    TRY(parts_.poller.watch(signals.get(), EPOLLIN, [&](uint32_t) { return hear_signal(signals.get()); }));
    TRY(parts_.poller.watch(parts_.jobs.fd(), EPOLLIN, [this](uint32_t) { return parts_.jobs.run_sequels(); }));
    front_ = TRY(FrontProcess::start(program_, listening_, tls_, manager_, counters_));
    announce();

    while (!fleet_.is_draining() || fleet_.has_processes() || fleet_.owes_peers() || janitor_.is_busy()) {
      TRY(dispatch());
      if (const auto held = keep_lease(); !held) return fence(held.error());
      keep_time();
    }
    if (front_) front_->tell(api::Finish{});
    const Uptime until = parts_.clock.uptime() + kFrontEndPatience;
    while ((front_ && !front_->ended() && parts_.clock.uptime() < until) || parts_.jobs.running() > 0) {
      TRY(dispatch());
    }
    return {};
  }

 private:
  Result<> dispatch() {
    supervisors_turn_.start_again();
    return parts_.poller.dispatch(kTick);
  }

  Result<> keep_lease() {
    if (parts_.peers == nullptr) return {};
    for (Fd& connection : parts_.peers->take_arrivals()) {
      if (front_) front_->tell(api::FromReplica{}, std::move(connection));
    }
    parts_.peers->keep_time();
    return parts_.peers->check_lease();
  }

  /// Ends every sandbox before another replica may take them over. Those that have not saved in time are killed.
  Result<> fence(const Error& why) {
    log_line("this replica has lost its lease, and ends its sandboxes");
    front_.reset();
    fleet_.drain();
    while (fleet_.has_processes() && parts_.clock.uptime() < parts_.peers->fence_deadline()) {
      fleet_.pause_all();
      TRY(dispatch());
    }
    return Failure(why);
  }

  void announce() const {
    std::string lines = strf("listening on {}\n", listening_.url);
    if (listening_.metrics) lines += strf("metrics on {}/metrics\n", listening_.metrics_url);
    std::ignore = write_all(STDOUT_FILENO, lines);  // The server goes on without a reader.
    notify_systemd(parts_.environment, "READY=1");
  }

  void add_own_requests() {
    using api::Caller;
    using api::Outcome;
    counters_.add(kFrontRestarts, "", "", 0);
    manager_.add_simple<api::WhoAmI>([](const Caller& caller, api::WhoAmI) { return caller; });
    manager_.add_simple<api::CheckHealth>([this](const Caller&, api::CheckHealth) -> Outcome<api::Done> {
      if (fleet_.is_draining()) return api::refuse(503, "draining", "the server is stopping");
      if (!parts_.storage.key_with_id("")) return api::refuse(503, "no_storage", "the server cannot read its database");
      return api::Done{};
    });
    manager_.add<api::ReachReplica>([this](const Caller&, const api::ReachReplica& request, const auto& reply) {
      if (parts_.peers == nullptr) return reply(api::refuse(404, "no_such_replica", "this server is not a replica"));
      auto connection = parts_.peers->reach(request.replica);
      connection ? reply(api::Done{}, *std::move(connection)) : reply(api::Refused(connection.error()));
    });
    manager_.add_simple<api::ListTemplates>([this](const Caller& caller, api::ListTemplates) {
      return api::or_internal(parts_.templates.names(caller.tenant));
    });
    manager_.add_simple<api::TenantMetrics>([this](const Caller& caller, api::TenantMetrics) {
      fleet_.report({caller.tenant});
      return counters_.render(caller.tenant);
    });
    manager_.add_simple<api::AllMetrics>([this](const Caller&, api::AllMetrics) -> Outcome<std::string> {
      if (!listening_.metrics) return api::refuse(404, "no_such_route", "the server has no --metrics-listen");
      fleet_.report(TRY(api::or_internal(live_tenants(parts_.storage))));
      counters_.set(kDraining, "", "", fleet_.is_draining() ? 1 : 0);
      const auto exported = exports_.totals();
      counters_.set(kExported, "", "outcome=\"sent\"", static_cast<double>(exported.sent));
      counters_.set(kExported, "", "outcome=\"rejected\"", static_cast<double>(exported.rejected));
      counters_.set(kUnsentLogs, "", "", static_cast<double>(exported.waiting_logs));
      return counters_.render(std::nullopt);
    });
  }

  Result<> hear_signal(int signals) {
    signalfd_siginfo arrival{};
    if (read(signals, &arrival, sizeof arrival) != sizeof arrival) return {};
    if (arrival.ssi_signo == SIGHUP) {
      log_if_failed("the TLS certificate stays as it was", reload_tls());
    } else if (fleet_.is_draining()) {
      pause_at_ = {};
    } else {
      pause_at_ = parts_.clock.uptime() + std::chrono::seconds(options_.drain_seconds);
      fleet_.drain();
      notify_systemd(parts_.environment, "STOPPING=1");
      log_line(strf("stopping; sandboxes that still run in {} seconds, or at a second signal, are paused",
                    options_.drain_seconds));
    }
    return {};
  }

  // Only the front can tell whether the files make sense, so a new one reads them afresh and falls back on these.
  Result<> reload_tls() {
    auto identity = TRY(read_tls_identity(options_));
    if (identity && front_) front_->tell(*std::move(identity));
    return {};
  }

  void keep_time() {
    const Uptime now = parts_.clock.uptime();
    keep_front(now);
    if (now >= pause_at_) fleet_.pause_all();
    if (now < next_tick_) return;
    next_tick_ = now + kTick;
    fleet_.keep_time();
    if (now < next_tending_) return;
    next_tending_ = now + kTendingInterval;
    fleet_.tend();
    janitor_.tend();
  }

  void keep_front(Uptime now) {
    if (front_ && front_->ended()) {
      log_line(strf("the front {}, and is being replaced", front_->ended()->describe()));
      counters_.add(kFrontRestarts, "");
      front_.reset();
    }
    if (front_ || now < next_front_) return;
    next_front_ = now + kFrontInterval;
    const auto start = [this](const auto& tls) {
      return FrontProcess::start(program_, listening_, tls, manager_, counters_);
    };
    const auto fresh = read_tls_identity(options_);
    auto started = fresh ? start(*fresh) : Failure(fresh.error());
    if (!started && tls_) started = start(tls_);
    if (!started) return log_error("cannot replace the front", started.error());
    front_ = *std::move(started);
  }

  const Options& options_;
  const Listening& listening_;
  Manager& manager_;
  const Manager::Parts& parts_ = manager_.parts();
  Fleet& fleet_;
  Janitor& janitor_;
  Counters& counters_;
  const upkeep::ExportService& exports_;
  Turn& supervisors_turn_;
  std::string program_;
  std::optional<api::TlsIdentity> tls_;
  std::shared_ptr<FrontProcess> front_;
  Uptime pause_at_ = Uptime::max();
  Uptime next_tick_{};
  Uptime next_tending_{};
  Uptime next_front_{};
};

}  // namespace

Result<> serve(const Options& options, const Environment& caller, const Clock& clock,
               const std::function<void(Manager&)>& add_requests, const Join& join) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  TRY(policy::Waivers::parse(options.allow_unenforced));
  const std::string policies = TRY(absolute_path(options.policies));
  if (const auto folder = open_at(AT_FDCWD, policies, O_RDONLY | O_DIRECTORY); !folder) {
    return fail_within("--policies", folder.error(), "name a folder of policy files, which may be empty");
  }
  const StateDirectory state = TRY(StateDirectory::open(caller));
  const bool is_replica = TRY(has_records_in_cluster(state, caller));
  TRY(check_replica_flags(options, is_replica));
  std::unique_ptr<Storage> database;
  if (!is_replica) database = TRY(open_sqlite_storage(state));
  const Listening listening = TRY(start_listening(options));
  if (database) TRY(check_tenants(options, *database));
  const Claim claim = TRY(claim_state(state, is_replica));
  const audit::KeyedHash token_key(TRY(load_token_key(state)));
  const rlimit open_files = TRY(confine::raise_open_files_limit());
  settle_cgroup();

  Poller poller = TRY(Poller::make());
  std::unique_ptr<Peers> peers;
  if (is_replica) peers = TRY(join({options, listening, state, caller, clock, poller, token_key}));
  Storage& storage = peers ? peers->storage() : *database;
  if (peers) TRY(check_tenants(options, storage));
  const auto jobs = TRY(supervisor::Jobs::make());
  Templates templates(policies, caller);
  Counters counters;
  Janitor janitor(state, clock, storage, *jobs);
  Turn supervisors_turn(clock);
  const Launcher launcher{options,
                          caller,
                          poller,
                          supervisors_turn,
                          claim.supervisors.get(),
                          open_files.rlim_cur,
                          peers ? peers->name() : ""};
  const auto fleet =
      TRY(Fleet::recover({launcher, state, clock, storage, templates, janitor, counters, token_key, peers.get()}));
  Manager manager({state, caller, clock, poller, storage, templates, *fleet, *jobs, peers.get()});
  fleet->add_requests(manager);
  add_requests(manager);
  const auto exports = TRY(upkeep::ExportService::start(state, caller, clock, log_line));
  TRY(Server(options, listening, manager, *fleet, janitor, counters, *exports, supervisors_turn).run());
  exports->finish(kExportPatience);
  return {};
}

}  // namespace sandboxctl::manager
