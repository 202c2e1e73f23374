#include "supervisor/run.h"

#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "confine/privileges.h"
#include "confine/spare_ids.h"
#include "supervisor/admission.h"
#include "supervisor/behaviour.h"
#include "supervisor/files.h"
#include "supervisor/furnishing.h"
#include "supervisor/in_place.h"
#include "supervisor/minter_process.h"
#include "supervisor/monitor.h"
#include "supervisor/network.h"
#include "supervisor/own_files.h"
#include "supervisor/persistence.h"
#include "supervisor/revocation.h"
#include "supervisor/search_path.h"
#include "supervisor/writable_grants.h"
#include "tiers/transfer.h"
#include "upkeep/run_upkeep.h"

namespace sandboxctl::supervisor {
namespace {

/// Under root, the sandbox and the broker each run as an id of their own.
struct OwnIds {
  std::optional<uint32_t> sandbox;
  std::optional<uint32_t> broker;
};

OwnIds choose_ids() {
  if (!confine::is_host_root()) return {};
  const auto [first, second] = confine::spare_ids_of(getpid());
  return {first, second};
}

/// The broker has no use for where a secret comes from.
policy::Credentials without_sources(policy::Credentials credentials) {
  for (policy::Capability& capability : credentials.capabilities) capability.source = {};
  return credentials;
}

class Run {
 public:
  Run(const Request& request, const StateDirectory& state, const Environment& caller, const Clock& clock)
      : request_(request), policy_(request.policy), state_(state), caller_(caller), clock_(clock) {}

  Result<Outcome> live() {
    TRY(admit());
    const auto watched = [&]() -> Result<Watched> {
      TRY(upkeep_.adopt(*log_));
      const tiers::Spec spec = TRY(plan_sandbox());
      TRY(configure_broker());
      TRY(launch_sandbox(spec));
      if (request_.attendance != nullptr && request_.attendance->on_built) {
        TRY(request_.attendance->on_built({outcome_.run, persistence_.folder()}));
      }
      control_ = TRY(ControlSocket::listen(state_, outcome_.run));
      TRY(broker_->await_ready());
      TRY(persistence_.guard(*sandbox_));
      return run_command();
    }();
    conclude(watched);
    std::ranges::move(upkeep_.finish(), std::back_inserter(outcome_.notes));
    return std::move(outcome_);
  }

 private:
  bool may_expand() const { return policy_.approvals.network_expansion.has_value(); }

  /// All that can refuse the run before anything is started, and then the log's first records.
  Result<> admit() {
    outcome_.run = id_.str();
    programs_ = TRY(programs_folder());
    TRY(start_broker());
    TRY(admit_host_side());
    TRY(persistence_.claim(outcome_.run));
    std::vector<std::string> waived = TRY(reserve_sandbox());
    ports_ = TRY(Ports::listen(request_.ports));
    return begin_log(std::move(waived));
  }

  Result<> start_broker() {
    auto* attendance = request_.attendance;
    broker_.emplace(attendance != nullptr && attendance->broker ? *std::exchange(attendance->broker, std::nullopt)
                                                                : TRY(BrokerProcess::start()));
    inits_channel_ = broker_->take_channel();
    return {};
  }

  /// What the run needs outside the sandbox: the log's place, root secrets, MCP servers, export, upstreams, an image.
  Result<> admit_host_side() {
    const WritableGrants writable(policy_.filesystem);
    if (request_.audit_path) {
      const auto folder = channel::trace_path(parent_path(TRY(absolute_path(*request_.audit_path))));
      if (folder) TRY(writable.refuse_planted_links(*folder));
    }
    minter_ = minter_processes(join_path(programs_, "sandboxctl-broker"), ids_.broker, caller_, policy_.network);
    for_host_commands_ = writable.for_host_commands(caller_);
    issuer_.emplace(TRY(credentials::Issuer::create(policy_.credentials, for_host_commands_, clock_, minter_)));
    TRY(servers_.admit());
    TRY(upkeep_.admit(for_host_commands_));
    upstream_ = TRY(gateway::upstream_settings(caller_, policy_.network, may_expand()));
    if (const auto& name = policy_.sandbox.image; name && !tiers::runs_in_pods(policy_.sandbox.tier)) {
      image_ = TRY(TRY(images::Store::open(state_)).find(*name));
    }
    return {};
  }

  /// Gives the keys that this host cannot enforce and the operator has waived.
  Result<std::vector<std::string>> reserve_sandbox() {
    if (const auto owner = persistence_.folder_owner()) ids_.sandbox = owner;
    sandbox_ = TRY(tiers::make_sandbox(policy_.sandbox.tier, {for_host_commands_, state_, programs_, outcome_.run,
                                                              ids_.sandbox, request_.allow_emulation, broker_->pid()}));
    auto waived =
        TRY(admit_unenforced(with_keys_undone_by_flags(sandbox_->reserve(policy_), request_), request_.waivers));
    TRY(sandbox_->get_ready(inits_channel_.get()));
    return waived;
  }

  Result<> begin_log(std::vector<std::string> waived) {
    std::vector<std::string> forwarded;
    forwarded.reserve(request_.ports.size());
    for (const auto& [host, inside] : request_.ports) forwarded.push_back(strf("{}:{}", host, inside));
    const auto& [tenant, agent, workflow] = policy_.sandbox.identity;
    const std::string tier(policy::to_string(policy_.sandbox.tier));
    log_ = TRY(audit::RunLog::begin(state_,
                                    {{id_, policy_.sandbox.name, tier, tenant, agent, workflow, policy_.hash},
                                     request_.audit_path,
                                     policy_.file,
                                     std::move(waived),
                                     request_.command,
                                     std::move(forwarded),
                                     sandbox_->warning(),
                                     image_ ? image_->name : policy_.sandbox.image.value_or(""),
                                     image_ ? image_->origin.digest : ""},
                                    clock_));
    return {};
  }

  Result<> configure_broker() {
    std::vector<names::IpAddress> addresses;
    if (policy_.network.has_routes() || may_expand()) addresses = TRY(own_addresses());
    decide::Behaviour behaviour = behaviour_of(policy_, outcome_.run);
    behaviour.workspace = std::move(kept_);
    is_broker_configured_ = true;
    return broker_->configure(
        {
            .user = ids_.broker,
            .network = policy_.network,
            .credentials = without_sources(policy_.credentials),
            .resources = policy_.sandbox.resources,
            .gateway = {network_.range, policy_.network.internal, std::move(addresses), std::move(upstream_),
                        policy_.sandbox.resources.bandwidth_bytes_per_second, servers_.credential_hosts()},
            .authority = std::move(trust_.authority),
            .log = log_->handover(),
            .transfer = transfer_,
            .budgets = policy_.budgets,
            .behaviour = std::move(behaviour),
            .servers = servers_.config(),
        },
        log_->fd());
  }

  /// This admits the restore, so it comes before the log is handed to the broker.
  Result<tiers::Spec> plan_sandbox() {
    trust_ = TRY(certificates::load_trust(state_, clock_, make_authority_apart));
    const OwnFiles own =
        list_own_files({policy_, state_, caller_, programs_, log_->path(), issuer_->paths(), upkeep_.paths()});
    view_ = TRY(resolve_files(policy_, request_.project, own));
    if (request_.in_place) TRY(in_place_.protect(policy_, own, caller_, view_));
    outcome_.notes = view_.notes;
    Furnishing made = furnish(policy_, view_.files, trust_, caller_, terminal_ != nullptr, image_);
    environment_ = std::move(made.environment);
    if (const auto& alias = request_.workspace_alias) made.links.push_back({*alias, policy_.sandbox.workspace.path});
    tiers::Spec spec{policy_.sandbox, view_.files, std::move(made.files), std::move(made.links), network_, transfer_};
    if (image_) spec.root = {image_->folder, image_->origin.digest};
    kept_ = TRY(persistence_.admit(spec, view_, own, ids_.sandbox, *log_));
    TRY(servers_.prepare(*sandbox_, spec, environment_, programs_, [this](const auto& policy, const auto& files) {
      return furnish(policy, files, trust_, caller_, false, image_);
    }));
    return spec;
  }

  Result<> launch_sandbox(const tiers::Spec& spec) {
    const channel::ContainerReady ready = TRY(sandbox_->launch(spec, std::move(inits_channel_)));
    for (const std::string& label : ready.unmatched_labels) {
      outcome_.notes.push_back(strf("the label {} matched no file when the run began; check its paths", label));
    }
    return {};
  }

  Result<Watched> run_command() {
    // Until here a signal simply ends this process, and the broker and init follow when their links close.
    signals_ = TRY(Signals::hold());
    Streams streams = TRY(Streams::make(request_.streams));
    TRY(upkeep_.start());
    jobs_ = TRY(Jobs::make());
    channel::StartCommand command{
        request_.command, environment_.entries(),
        request_.command.empty() ? policy_.sandbox.workspace.path : starting_folder(policy_, image_)};
    if (const auto& listed = policy_.execution.commands) {
      for (const policy::Command& entry : *listed) {
        command.listed_commands.push_back(entry.name);
        if (entry.approval) command.gated_commands.push_back(entry.name);
      }
    }
    ApprovalDesk approvals(
        policy_, outcome_.run, request_.served, state_, clock_,
        webhook_processes(join_path(programs_, "sandboxctl-broker"), ids_.broker, caller_, policy_.network));
    Reloader reloader(request_, caller_, std::bind_front(&Persistence::expect, &persistence_));
    Reception reception({request_, state_, caller_, clock_, outcome_.run,
                         [this](const std::string& program, int errnum) {
                           return explain_exec_failure(program, errnum, caller_, view_.files);
                         },
                         [this] { return persistence_.name(); },
                         std::bind_front(&Persistence::keep_as, &persistence_)});
    return Monitor::watch({*sandbox_, *broker_, *log_, *issuer_, *jobs_, streams, *ports_, *signals_, terminal_.get(),
                           clock_, *control_, approvals, reloader, servers_, reception},
                          std::move(command), policy_.sandbox.resources.wall_time_seconds);
  }

  /// Ends the sandbox and the broker, and then the log.
  void conclude(const Result<Watched>& watched) {
    terminal_.reset();
    control_.reset();
    issuer_->cancel();
    // First, since a guest can draw the fetch out, and must have no route or secret meanwhile.
    if (is_broker_configured_) broker_->ask_to_finish();
    const Result<> fetched = persistence_.fetch(outcome_);
    if (!sandbox_->warning().empty()) outcome_.notes.push_back(sandbox_->warning());
    outcome_.limits = sandbox_->limits_hit();
    sandbox_->kill();
    const auto finished = is_broker_configured_ ? broker_->await_finished() : broker::Finished{};
    servers_.stop();
    if (finished) outcome_.denials = finished->summary;
    for (const std::string& note : finished ? finished->notes : std::vector<std::string>()) {
      for (const std::string_view line : split(note, '\n')) outcome_.notes.emplace_back(line);
    }

    audit::RunOutcome record{.crashed = !finished || !outcome_.denials.audit_error.empty()};
    if (!watched) {
      outcome_.errors.push_back(watched.error());
    } else if (watched->ended || watched->timed_out) {
      judge_end(*watched);
      if (watched->ended && !watched->ended->set_up_error) record.command = watched->ended->status;
      if (!finished) outcome_.errors.push_back(finished.error());
    } else {
      judge_loss(finished);
    }
    if (outcome_.denials.outbound_limit_hit) outcome_.limits.emplace_back("outbound_bytes_max");
    std::ranges::copy(outcome_.denials.budgets_hit, std::back_inserter(outcome_.limits));

    sandbox_->await_death();
    std::ranges::move(in_place_.notes_at_exit(), std::back_inserter(outcome_.notes));
    const bool ended_in_order = watched && watched->ended && finished && !finished->error;
    persistence_.save(fetched, ended_in_order ? &outcome_.denials : nullptr, *log_, outcome_);

    record.status = outcome_.status;
    record.limits = outcome_.limits;
    record.warning = sandbox_->warning();
    if (!outcome_.errors.empty()) record.error = outcome_.errors[0].message;
    jobs_.reset();
    std::ranges::move(revoke_all(issuer_->take_revocable(), minter_, *log_), std::back_inserter(outcome_.notes));
    if (const auto closed = log_->finish(record); !closed) {
      outcome_.errors.push_back(closed.error());
      if (outcome_.status == 0) outcome_.status = kStatusSetUpFailed;  // A run that is not on record did not succeed.
    }
  }

  void judge_end(const Watched& watched) {
    if (watched.ended) {
      const channel::CommandEnded& ended = *watched.ended;
      outcome_.status = ended.status.as_shell_status();
      if (ended.workspace_was_full) outcome_.limits.emplace_back("max_bytes");
      if (ended.processes_ran_out && policy_.sandbox.resources.pids_max) outcome_.limits.emplace_back("pids_max");
      if (ended.open_files_ran_out) outcome_.limits.emplace_back("open_files_max");
      if (ended.set_up_error) {
        outcome_.status = kStatusSetUpFailed;
        outcome_.errors.push_back(*ended.set_up_error);
      } else if (ended.exec_errnum != 0 && !request_.command.empty()) {
        outcome_.status = ended.exec_errnum == ENOENT ? kStatusNotFound : kStatusRefused;
        outcome_.errors.push_back(
            explain_exec_failure(request_.command[0], ended.exec_errnum, caller_, view_.files, image_));
      }
    }
    if (watched.output_errnum != 0) {
      outcome_.errors.push_back(fail_errno(watched.output_errnum, "write all of the command's output").error());
      if (outcome_.status == 0) outcome_.status = kStatusSetUpFailed;
    }
    if (watched.timed_out) {
      outcome_.status = kStatusWallTime;
      outcome_.limits.emplace_back("wall_time_seconds");
    }
  }

  /// The command's end was never reported, because init or the broker went first.
  void judge_loss(const Result<broker::Finished>& finished) {
    const bool init_went = finished && finished->error && finished->error->errnum == EPIPE;
    const Error cause = init_went ? sandbox_->cause_of_loss() : broker_->cause_of_loss();
    outcome_.errors.push_back(fail_within("the sandbox was ended", cause).error());
    if (init_went && cause.errnum == ENOMEM) outcome_.status = 128 + SIGKILL;
  }

  const Request& request_;
  const policy::Policy& policy_;
  const StateDirectory& state_;
  const Environment& caller_;
  const Clock& clock_;
  const audit::RunId id_ = audit::RunId::random();
  OwnIds ids_ = choose_ids();
  const channel::NetworkPlan network_ = plan_network(policy_.network);
  const channel::Transfer transfer_ = tiers::transfer_on(policy_.sandbox.tier, request_.relay);

  // Destroyed from the last upwards, so signals stay held until the sandbox is gone.
  std::unique_ptr<Signals> signals_;
  std::unique_ptr<Terminal> terminal_ = Terminal::of(request_.streams[0], request_.streams[1]);
  std::string programs_;
  Environment for_host_commands_;
  credentials::Minter minter_;
  std::optional<credentials::Issuer> issuer_;
  gateway::UpstreamSettings upstream_;
  std::unique_ptr<audit::RunLog> log_;
  upkeep::RunUpkeep upkeep_{policy_, state_, clock_, request_.exported_by_service};
  std::optional<images::Image> image_;
  std::unique_ptr<tiers::Sandbox> sandbox_;
  Persistence persistence_{request_, state_, clock_};
  decide::KeptWorkspace kept_;
  McpServers servers_{policy_, request_.surveys_servers};
  std::optional<BrokerProcess> broker_;
  bool is_broker_configured_ = false;  // Until then it has not had the log, and has nothing to report.
  std::unique_ptr<Ports> ports_;
  std::unique_ptr<ControlSocket> control_;
  std::unique_ptr<Jobs> jobs_;
  Fd inits_channel_;
  certificates::Trust trust_;
  FileView view_;
  InPlaceRun in_place_;
  Environment environment_;
  Outcome outcome_;
};

}  // namespace

Result<Outcome> run(const Request& request, const StateDirectory& state, const Environment& caller,
                    const Clock& clock) {
  return Run(request, state, caller, clock).live();
}

Result<tiers::Host> host_for_trial(const StateDirectory& state, const Environment& caller) {
  std::string programs = TRY(programs_folder());
  return tiers::Host{caller, state, std::move(programs), audit::RunId::random().str(), choose_ids().sandbox};
}

}  // namespace sandboxctl::supervisor
