#pragma once

#include <deque>
#include <map>

#include "audit/digest.h"
#include "manager/counters.h"
#include "manager/janitor.h"
#include "manager/manager.h"
#include "manager/pool.h"
#include "tasks/timer.h"

namespace sandboxctl::manager {

/// Every tenant's sandboxes, running and paused. fleet.cc has their lives; fleet_admission.cc, who may have one;
/// fleet_access.cc, their tokens; fleet_reports.cc, what is told of them; and fleet_sharing.cc, how they pass between
/// replicas. A replica's members are the sandboxes that it keeps. It knows the rest from Peers::sandboxes().
class Fleet final : public Roll {
 public:
  /// All outlive it.
  struct Parts {
    const Launcher& launcher;
    const StateDirectory& state;
    const Clock& clock;
    Storage& storage;
    Templates& templates;
    Janitor& janitor;
    Counters& counters;
    const audit::KeyedHash& token_key;
    Peers* peers = nullptr;  ///< Null for a lone server.
  };

  /// Takes over what an earlier server left, whose supervisors must have ended. A sandbox that was running is paused
  /// if its workspace was saved, and is otherwise forgotten.
  static Result<std::unique_ptr<Fleet>> recover(Parts parts);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  /// Adds the requests of api/sandboxes.h.
  void add_requests(Manager& manager);

  /// Ends those whose time is up. Call it several times a second.
  void keep_time();
  /// Looks after the pool, and acts on keys that have been revoked. Call it about once a second.
  void tend();

  /// From here on no sandbox is created or resumed.
  void drain();
  bool is_draining() const { return draining_; }
  void pause_all();
  bool has_processes() const;
  /// Whether it has sandboxes that it has yet to leave to the other replicas.
  bool owes_peers() const { return parts_.peers != nullptr && !members_.empty(); }

  /// Brings the gauges in Parts::counters up to date.
  void report(const std::vector<std::string>& tenants) const;

  api::Outcome<const SandboxRecord*> find(const std::string& tenant, const std::string& id) const override;
  std::vector<const SandboxRecord*> of_tenant(const std::string& tenant) const override;
  std::string keeper_of(const std::string& id) const override;
  api::Outcome<std::string> find_by_proof(const std::string& id,
                                          const std::function<bool(const Tokens&)>& fits) override;
  api::Outcome<api::Entered> enter(const std::string& id, Fd* connection) override;

 private:
  /// A client sees none that is being created or killed.
  enum class Phase { kCreating, kRunning, kPausing, kPaused, kResuming, kKilling };
  using Settled = std::function<void(const api::Outcome<>&)>;

  struct Member {
    SandboxRecord record;
    Tokens tokens;
    Phase phase = Phase::kCreating;
    std::unique_ptr<Supervised> supervised;  ///< In every phase but kPaused.
    std::optional<hosted::Launch> fallback;  ///< What to launch if one from the pool turns out to be dead.
    Uptime began{};                          ///< When its run was told to begin.
    Uptime deadline = Uptime::max();         ///< Running, its timeout. Otherwise, when its supervisor is given up on.
    Settled on_settled;                      ///< Of the change that is under way.
    std::vector<std::function<void()>> waiting;  ///< Requests to try again after that.
    std::deque<api::Usage> samples;
    bool is_leaving = false;  ///< Its release failed, yet may have taken effect, so another replica may have it.

    bool is_visible() const { return phase != Phase::kCreating && phase != Phase::kKilling; }
    bool is_changing() const { return phase == Phase::kPausing || phase == Phase::kResuming; }
  };

  using SamplesReply = Reply<std::vector<api::Usage>>;

  /// A tenant's samples are taken one at a time, so that it cannot use up the threads that all tenants share.
  struct Sampling {
    std::deque<std::string> due;  ///< Sandboxes, each once. The first is being sampled.
    std::multimap<std::string, SamplesReply> askers;
  };

  Fleet(Parts parts, tasks::Timer refill_timer);

  Member& add_paused(SandboxRecord record);
  Result<> recover_one(SandboxRecord record);
  Result<> clear_forgotten_workspaces();

  const SharedSandbox* find_shared(const std::string& id) const;
  std::vector<const SandboxRecord*> shared_of_tenant(const std::string& tenant) const;
  /// Makes the tenant's sandbox a member, unless another replica has it.
  api::Outcome<Member*> hold(const std::string& tenant, const std::string& id);
  api::Outcome<std::string> find_shared_by_proof(const std::string& id, const std::function<bool(const Tokens&)>& fits);
  void release_paused();
  void take_over();

  api::Outcome<> create(const api::Caller& caller, api::CreateSandbox request, const Reply<api::Ticket>& reply);
  api::Outcome<> resume(Member& member, std::chrono::seconds timeout, Settled then);
  api::Outcome<> launch(Member& member, const std::shared_ptr<const Template>& chosen, std::chrono::seconds timeout,
                        Settled then);
  void begin(Member& member, std::chrono::seconds timeout, bool is_warm);
  void on_serving(Member& member, std::chrono::seconds timeout, bool is_warm);
  void on_over(Member& member, const hosted::Over& over);
  void on_failed_start(Member& member, const Error& error);
  void set_timeout(Member& member, std::chrono::seconds timeout, bool only_extend);
  void pause(Member& member, std::string_view cause, Settled then);
  void kill(Member& member, std::string_view cause, Settled then);
  void note_paused(Member& member);
  void forget(Member& member, const api::Outcome<>& outcome);
  void settle(Member& member, Phase phase, const api::Outcome<>& outcome);
  void store(const Member& member, Storage::Survives survives = Storage::Survives::kCrash);

  /// Calls `act` with the caller's sandbox, once no pause or resume of it is under way. Else it refuses.
  template <typename Answer>
  void when_settled(const api::Caller& caller, const std::string& id, const Reply<Answer>& reply,
                    const std::function<api::Outcome<>(Member&)>& act);

  api::Outcome<> admit(const std::string& tenant, const Template& chosen, bool is_new);
  api::Outcome<> admit_kernel(const std::string& tenant, const Template& chosen);
  api::Outcome<std::string> admit_workspace(const std::string& tenant, const std::vector<api::Pair>& metadata) const;
  size_t count_running() const;

  Tokens tokens_of(const SandboxRecord& record) const;
  void renew_tokens(Member& member) const;
  api::Outcome<> check_holders(Member& member);
  void cut_off(Member& member);
  Result<> act_on_revocations();
  api::Outcome<api::Ticket> ticket_for(const api::Caller& caller, Member& member, bool takes_part);
  api::Outcome<api::Entered> enter_by_token(const api::EnterSandbox& request, Fd* connection);

  api::Outcome<api::SandboxPage> list(const std::string& tenant, const api::ListSandboxes& request) const;
  api::Outcome<> measure(Manager& manager, Member& member, const SamplesReply& reply);
  void sample_next(Manager& manager, const std::string& tenant);
  void add_sample(const std::string& id, const std::string& run, api::Usage usage);
  void answer_oldest(Sampling& sampling, const api::Outcome<>& outcome);

  Parts parts_;
  const Options& options_ = parts_.launcher.options;
  std::map<std::string, Member> members_;
  std::map<std::string, Sampling> sampling_;  ///< By tenant.
  Pool pool_;
  tasks::Timer refill_timer_;
  bool refill_is_due_ = false;
  std::string sole_tenant_;  ///< Where sandboxes share the host's kernel.
  Uptime next_release_{};
  bool draining_ = false;
};

inline api::Refused refusal_for_paused() {
  return api::refuse(409, "sandbox_paused", "the sandbox is paused; connect to it, which resumes it");
}

inline bool has_expired(const SandboxRecord& paused, api::Moment now) {
  return paused.expires_paused && now >= paused.info.ends;
}

/// The name of the workspace that is made for a sandbox's pause.
inline constexpr std::string_view kOwnWorkspacePrefix = "sandbox-";
inline std::string own_workspace(const std::string& id) { return std::string(kOwnWorkspacePrefix) + id; }

inline constexpr size_t kSandboxIdBytes = 10;

/// Of a sandbox, and of a list's filter. A list compares each of the one with each of the other, for every sandbox.
inline constexpr size_t kMaxMetadataMembers = 64;

}  // namespace sandboxctl::manager
