#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audit/writer.h"
#include "base/clock.h"
#include "decide/asks.h"
#include "decide/commands.h"
#include "decide/denial.h"
#include "decide/ledger.h"
#include "decide/mcp_call.h"
#include "decide/open_permits.h"
#include "decide/reload.h"
#include "decide/rule_judge.h"
#include "decide/rules.h"
#include "names/address_class.h"
#include "policy/policy.h"

namespace sandboxctl::decide {

struct Limits {
  std::optional<uint64_t> outbound_bytes;  ///< sandbox.resources.outbound_bytes_max.

  /// Bounds on the log: on its records of denials, and on all of it. Once either is passed, one record says so, and
  /// all that follows is denied with kAuditLimit and only counted.
  uint64_t denial_log_bytes = uint64_t{128} << 20;
  uint64_t log_bytes = uint64_t{8} << 30;

  policy::Budgets budgets;
};

/// Proof that an action was allowed and is on record. Hand it back with the action's effect.
struct Permit {
  audit::Action action;
  audit::SpanId span;
  Uptime since;
  std::string_view rule;        ///< The deciding rule, without its file's folder. Valid as long as the Decider.
  std::string_view capability;  ///< For a request: the one to inject, or empty. Valid as long as the Decider.
  /// For a request: what to take out of the reply, from all matching routes. Valid as long as the Decider.
  std::vector<std::string_view> remove_json;
  /// For a request that git rules allowed. With kPush, nothing may be sent until git_push() has allowed the refs.
  GitService git = GitService::kNone;
  std::vector<const policy::Conditions*> conditions;  ///< Of every route that matches. Valid as long as the Decider.
  std::optional<rules::Case> admitted;                ///< As the rules know it, if it is a request of its own to them.
  std::shared_ptr<const Asked> asked;                 ///< For a request or a tunnel.
  std::vector<rules::Case> refs;                      ///< Of the push that it carries, if rules judge those.
};

/// The run's workspace. The supervisor records its restore and its save.
struct KeptWorkspace {
  std::string name;                 ///< Empty if it is not kept.
  bool restored = false;            ///< Whether there was a snapshot.
  std::vector<std::string> labels;  ///< Those of the snapshot, which the sandbox holds from the start.
};

/// The parts of a policy that judge what the workload runs and reads.
struct Behaviour {
  policy::Execution execution;
  std::vector<policy::Label> labels;
  std::optional<policy::RulesFile> rules;
  policy::Identity identity;  ///< These three are for the rules to see.
  std::string sandbox_name;
  std::string run;
  policy::Approvals approvals;
  KeptWorkspace workspace;
};

/// What an approver is told of a request beyond its head.
struct Prompt {
  std::string binding;  ///< A digest of its headers and body.
  std::string detail;
  bool bound = true;  ///< False if more can be sent than the digest covers.
};

/// As much as is known of something that a built-in check refuses. The texts may be any bytes. User information in
/// `host`, and whatever follows a `?` or `#` in any of them, is not logged.
struct Attempt {
  audit::Action action;
  std::optional<policy::Scheme> scheme;
  std::string_view host;  ///< A name or an address.
  uint16_t port = 0;
  std::string_view method;
  std::string_view path;
  std::string_view address;              ///< For kAddressNotAllowed and kMetadataEndpoint: what `host` resolved to.
  std::string_view transport;            ///< For a packet that the kernel refused: "tcp", "udp" or another.
  std::string_view rule = kBuiltInRule;  ///< Or the key of the budget that refuses it.
};

/// What came of an allowed action. Leave out what does not apply.
struct Effect {
  unsigned status = 0;  ///< The upstream's HTTP status.
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  std::optional<Reason> error;
  std::string_view detail;  ///< Our own words on the error, such as "certificate has expired". Logged: quote no input.
  Charge charge;
};

/// The one decision point. Each call judges, writes the decision to the log, and only then returns; what cannot be
/// written is denied with kAuditUnavailable. Not thread-safe.
class Decider {
 public:
  /// `log` and `clock` outlive it.
  Decider(policy::Network network, Limits limits, audit::Writer& log, const Clock& clock, Behaviour behaviour = {});

  /// A further principal of `agent`'s run, such as an MCP server. It has routes of its own, and its records bear
  /// `name`. History, labels, budgets, approvals and hooks are the run's. `agent` outlives it.
  enum class Reach { kWithinAgents, kOwn };
  Decider(Decider& agent, std::string name, policy::Network network, Reach reach);
  Decider(const Decider&) = delete;
  Decider& operator=(const Decider&) = delete;
  ~Decider() { std::erase(common_->principals, this); }

  struct Hooks {
    std::function<void()> poll_reads = [] {};   ///< Calls note_read() for each read that is not yet known.
    std::function<void()> review_soon = [] {};  ///< Has the event loop call review().
  };
  void set_hooks(Hooks hooks) { hooks_ = std::move(hooks); }

  /// Before an action is judged, these put it to the approver: if it needs an approval, one is attached, and nothing
  /// else refuses it. Else they give null. Once the Consent has its answer, have the action judged with it, which
  /// checks everything again. Without one, an action that needs an approval is refused.
  std::unique_ptr<Consent> ask(const HttpRequest& request, Prompt prompt, std::function<void()> wake);
  std::unique_ptr<Consent> ask(const Exec& exec, std::function<void()> wake);
  std::unique_ptr<Consent> ask(const names::HostName& host, uint16_t port, std::function<void()> wake);

  /// Whether to read this request's body for ask(). It records nothing.
  bool must_ask(const HttpRequest& request);
  Asks& asks() { return asks_; }

  /// process:exec. There is no effect to record.
  Decision<> process_exec(const Exec& exec, const Consent* consent = nullptr);

  /// fs:read, which has happened already: the sandbox holds the label from now on. `cause` is the record's reason.
  void note_read(const std::string& label, std::string_view path, std::string_view cause);

  /// Confers every label of files, for a sandbox that has gone without reporting its last reads.
  void note_lost_reads() {
    for (const policy::Label& label : behaviour_.labels) acquire(label.name, label.origin, {}, "events_lost");
  }

  /// Call it before any of an upstream's bytes reach the sandbox, which then holds the labels of the permit's routes.
  /// `status` is that of an HTTP reply, which is the request's `response` in the history.
  void note_reply(const Permit& permit, unsigned status = 0);

  /// What the rules say of workspace:save, at the end of the run. It records nothing.
  Decision<> judge_save();

  /// Where whoever holds a request or a connection open enters its permit, to hear when it no longer stands.
  OpenPermits& open_permits() { return open_permits_; }
  void review();

  /// Records a changed policy, takes its routes and rules, and judges every open permit by them. Labels, history and
  /// all that has been spent carry over. If it fails, nothing has changed. `on_change` is called
  /// before any holder of a permit is woken.
  Result<Reloaded> reload(Successor next, const std::function<void(bool rules_changed)>& on_change);

  const policy::Network& network() const { return rules_.network(); }

  /// dns:query. `name` is dotted text as the sandbox sent it, and `type` is "A", "AAAA" and so on. Gives the name to
  /// answer for. There is no effect to record, since the answer is synthetic.
  Decision<names::HostName> dns_query(std::string_view name, std::string_view type);

  /// Whether a rule could read this request's body, so that it must be there before http_request() is asked. This only
  /// looks, and records nothing.
  bool needs_body(const HttpRequest& request) const;

  /// http:request.
  Decision<Permit> http_request(const HttpRequest& request);

  /// git:push, for a request whose Permit says GitService::kPush. `refs` are all that it would create, move or delete,
  /// and may be any bytes. One that is refused refuses the whole push. There is no effect to record but the request's.
  /// From then on `carrier`, the request's permit, stands only while the rules allow each ref.
  Decision<> git_push(const HttpRequest& request, std::span<const std::string> refs, Permit* carrier = nullptr);

  /// How a connection to this host and port is relayed. Nothing if it is to be read as HTTP, whether or not it has a
  /// route. This only looks, and records nothing.
  std::optional<policy::Tunnel::Kind> tunnel_kind(const names::HostName& host, uint16_t port) const;

  /// net:connect, for a connection that is to be relayed unread: allowed if tunnel_kind() gives a kind. Call it before
  /// the name is resolved, and record the effect when the connection ends.
  Decision<Permit> tunnel(const names::HostName& host, uint16_t port, const Consent* consent = nullptr);

  /// net:connect, before the gateway dials an upstream: allowed if some route or tunnel has this host and port. Record
  /// an effect only if the dialling fails. `proxy` is the host and port of the parent proxy, if one is used.
  Decision<Permit> net_connect(const names::HostName& host, uint16_t port, const names::ApprovedAddress& address,
                               std::string_view proxy = {});

  /// The same where a parent proxy resolves the name, so that no address is known.
  Decision<Permit> net_connect(const names::HostName& host, uint16_t port, std::string_view proxy = {});

  /// net:connect, for a connection that the sandbox tried to make past the gateway. Always refused.
  Denial direct_connect(const names::Endpoint& endpoint, std::string_view transport = {});

  /// credential:issue, before a lease on `capability` is taken out or renewed for a request to `host`: allowed if the
  /// host is in its audience and an HTTPS route for the host names it. The Permit's `rule` points into `capability`.
  Decision<Permit> credential_issue(const policy::Capability& capability, const names::HostName& host,
                                    std::chrono::seconds lifetime);

  /// mcp:call. `verdict` is what McpRules makes of it; this adds labels, rules, budgets and approval, and takes an
  /// allowed tool call from the budgets. ask() is as above.
  Decision<Permit> mcp_call(const McpCall& call, Decision<Match> verdict);
  std::unique_ptr<Consent> ask(const McpCall& call, const Decision<Match>& verdict, std::function<void()> wake);
  void record_mcp_effect(const Permit& permit, const McpEffect& effect);

  /// Call it before anything from a labelled MCP server or tool reaches the sandbox, which then holds the label.
  void confer(const policy::Conditions& source);

  const policy::Identity& identity() const { return behaviour_.identity; }

  /// Records that a built-in check refused something, and gives the denial to answer with. `message` and `remedy` are
  /// for the agent, and are not logged.
  Denial refuse(const Attempt& attempt, Reason reason, std::string message, std::string remedy = {});

  /// Takes `bytes` from the outbound budget; call it before sending them. If they do not all fit, none is taken, the
  /// limit goes on record, and from then on every charge, request and connection is refused with kOutboundLimit.
  Decision<> charge_outbound(uint64_t bytes);

  /// The same for the sandbox's own bytes, which are also refused if the permit no longer stands. Call it after they
  /// were read from the sandbox, so that every file that they could come from is known.
  Decision<> charge_outbound(const Permit& permit, uint64_t bytes);

  /// Takes one tool call, and what it costs, from the budgets. A denial is not yet on record, though the limit is.
  Decision<> charge_tool_call(uint64_t microdollars);

  /// For a request that calls a model, as in Ledger. A denial is not yet on record, though the limit is. The charge
  /// goes into the request's Effect.
  bool counts_tokens() const { return ledger_.counts_tokens(); }
  Decision<Reservation> reserve_tokens(std::string_view model, uint64_t most_input, uint64_t most_output);
  Charge settle_tokens(const Reservation& reservation, const Tokens& seen, bool is_final);
  void release_tokens(const Reservation& reservation) { ledger_.release(reservation); }

  /// Records the effect of an allowed action, once. It is queued: see audit::Writer::flush().
  void record_effect(const Permit& permit, const Effect& effect);

  const rules::Monitor& history() const { return judge_.history(); }
  Summary summary() const;

 private:
  struct Judged {
    Decision<Match> verdict;
    std::optional<rules::Case> admitted;
  };

  /// Puts what the YAML allows before the rules, and everything into the history.
  Judged narrow(const Intent& intent, Decision<Match> verdict);
  Decision<Permit> settle(const Intent& intent, Judged judged);
  Decision<Permit> conclude(const Intent& intent, Decision<Match> verdict) {
    return settle(intent, narrow(intent, std::move(verdict)));
  }
  Result<> record(const Intent& intent, const Decision<Match>& verdict, audit::SpanId span);
  std::string hash_of(const Intent& intent) const;
  static Intent intent_of(const HttpRequest& request);
  Intent tunnel_intent(const names::HostName& host, uint16_t port) const;
  Denial count(const Intent& intent, Denial denial);
  Decision<Match> unless_closed(Decision<Match> verdict);
  Decision<> still_allowed(const Permit& permit);
  Decision<> judge_again(Permit& permit, bool rules_changed);
  void acquire(const std::string& label, std::string_view rule, std::string_view path, std::string_view cause);
  Denial outbound_denial() const;
  Decision<Match> within_request_budget(Decision<Match> verdict);
  /// Records that a budget is spent, the first time.
  Denial note_budget(Denial denial);
  void record_limit(std::string_view name, uint64_t value);

  Decision<Match> narrow_mcp(const McpCall& call, Decision<Match> verdict);

  // In decider_approvals.cc.
  Decision<Match> match_request(const HttpRequest& request) const;
  Decision<Match> match_exec(const Exec& exec) const;
  Decision<Match> match_dialling(const names::HostName& host, uint16_t port) const;
  Decision<Match> with_needs(Decision<Match> verdict, const HttpRequest* request) const;
  bool may_expand() const;
  std::vector<policy::ApprovalKind> kinds_to_ask(const Match& match) const;
  bool is_worth_asking(Decision<Match> verdict);
  std::unique_ptr<Consent> ask(Intent intent, const Decision<Match>& verdict, Prompt prompt,
                               std::function<void()> wake);
  Decision<Match> unless_unapproved(const Intent& intent, Decision<Match> verdict);

  /// What all the principals of a run share.
  struct Common {
    Common(Limits run_limits, const Behaviour& behaviour, const Clock& clock);

    std::vector<Decider*> principals;
    Hooks hooks;
    std::vector<std::string> labels;
    RuleJudge judge;
    Limits limits;
    Ledger ledger{limits.budgets};
    Asks asks;
    Summary summary;
    uint64_t denial_bytes = 0;
  };

  Rules rules_;
  std::vector<Rules> retired_rules_;  // Permits point into them.
  const Behaviour behaviour_;
  const std::string principal_;  // Empty for the agent.
  const std::shared_ptr<Common> common_;
  audit::Writer& log_;
  const Clock& clock_;
  Hooks& hooks_ = common_->hooks;
  std::vector<std::string>& labels_ = common_->labels;
  RuleJudge& judge_ = common_->judge;
  const Limits& limits_ = common_->limits;
  Ledger& ledger_ = common_->ledger;
  Asks& asks_ = common_->asks;
  Summary& summary_ = common_->summary;
  uint64_t& denial_bytes_ = common_->denial_bytes;
  OpenPermits open_permits_;
  /// Those of a request that no route covers: it accepts no label.
  const policy::Conditions expansion_{.origin = behaviour_.approvals.network_expansion.value_or("")};
  std::set<std::pair<std::string, uint16_t>> expanded_;  ///< The hosts and ports of such requests, once approved.
};

}  // namespace sandboxctl::decide
