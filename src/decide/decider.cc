#include "decide/decider.h"

#include <algorithm>

#include "decide/labels.h"
#include "policy/rules_file.h"

namespace sandboxctl::decide {

using audit::Action;

namespace {

std::string_view before_query(std::string_view text) { return text.substr(0, text.find_first_of("?#")); }

std::string_view without_user(std::string_view authority) { return authority.substr(authority.rfind('@') + 1); }

/// A refused request's target may be a whole URL or an authority, with a password in it.
std::string_view loggable_path(std::string_view target) {
  target = before_query(target);
  return target.starts_with('/') && !target.starts_with("//") ? target : without_user(target);
}

/// The sandbox is told of a rule, and has no business knowing the host's folders.
std::string_view without_folder(std::string_view origin) { return origin.substr(origin.rfind('/') + 1); }

Denial audit_denial(Reason reason) {
  return {reason, std::string(kBuiltInRule),
          reason == Reason::kAuditLimit ? "This run has filled its audit log, so nothing more is allowed."
                                        : "The audit log cannot be written, so nothing more is allowed.",
          "Ask the operator to look at the audit log, and to start a new run."};
}

/// A server has no endpoint to relay to, may be a launcher itself, and is never asked about for more routes.
Behaviour for_a_server(Behaviour behaviour) {
  behaviour.execution.launchers_denied_at.reset();
  behaviour.execution.has_mcp_relay = false;
  behaviour.approvals.network_expansion.reset();
  return behaviour;
}

}  // namespace

Decider::Common::Common(Limits run_limits, const Behaviour& behaviour, const Clock& clock)
    : judge(behaviour.rules, policy::caller_of(behaviour.identity, behaviour.sandbox_name, behaviour.run), labels,
            clock),
      limits(std::move(run_limits)),
      asks(clock, std::chrono::seconds(behaviour.approvals.timeout_seconds)) {}

Decider::Decider(policy::Network network, Limits limits, audit::Writer& log, const Clock& clock, Behaviour behaviour)
    : rules_(std::move(network)),
      behaviour_(std::move(behaviour)),
      common_(std::make_shared<Common>(std::move(limits), behaviour_, clock)),
      log_(log),
      clock_(clock) {
  common_->principals.push_back(this);
  const KeptWorkspace& kept = behaviour_.workspace;
  labels_ = kept.labels;
  if (kept.restored) judge_.note({.action = Action::kWorkspaceRestore, .workspace = kept.name}, false);
}

Decider::Decider(Decider& agent, std::string name, policy::Network network, Reach reach)
    : rules_(std::move(network), reach == Reach::kWithinAgents ? &agent.rules_ : nullptr),
      behaviour_(for_a_server(agent.behaviour_)),
      principal_(std::move(name)),
      common_(agent.common_),
      log_(agent.log_),
      clock_(agent.clock_) {
  common_->principals.push_back(this);
}

Decision<> Decider::judge_save() {
  hooks_.poll_reads();
  return judge_.would_allow({.action = Action::kWorkspaceSave, .workspace = behaviour_.workspace.name});
}

Decision<> Decider::process_exec(const Exec& exec, const Consent* consent) {
  hooks_.poll_reads();
  Intent intent{.action = Action::kProcessExec, .exec = &exec, .consent = consent};
  if (exec.typed_by) intent.cause = "operator_command";
  TRY(conclude(intent, match_exec(exec)));
  return {};
}

void Decider::note_read(const std::string& label, std::string_view path, std::string_view cause) {
  const auto known = std::ranges::find(behaviour_.labels, label, &policy::Label::name);
  if (known != behaviour_.labels.end()) acquire(label, known->origin, path, cause);
}

void Decider::note_reply(const Permit& permit, unsigned status) {
  if (status != 0 && permit.admitted) judge_.note_response(*permit.admitted, {{"status", status}});
  for (const policy::Conditions* route : permit.conditions) {
    if (!route->label.empty()) acquire(route->label, route->origin, {}, "labelled_route");
  }
}

// The label holds whether or not it can be recorded.
void Decider::acquire(const std::string& label, std::string_view rule, std::string_view path, std::string_view cause) {
  if (std::ranges::count(labels_, label) > 0) return;
  labels_.push_back(label);
  if (summary_.labels.size() < Summary::kMaxKinds) summary_.labels.push_back(label);
  hooks_.review_soon();
  std::ignore = conclude({.action = Action::kFileRead, .file = path, .label = label, .cause = cause}, Match{rule});
}

void Decider::review() {
  for (Decider* principal : std::vector(common_->principals)) {
    principal->open_permits_.review([principal](const Permit& permit) { return principal->still_allowed(permit); });
  }
}

Decision<> Decider::still_allowed(const Permit& permit) {
  hooks_.poll_reads();
  auto allowed = check_labels(labels_, permit.conditions);
  if (allowed && permit.admitted) allowed = judge_.review(*permit.admitted);
  for (const rules::Case& ref : permit.refs) {
    if (allowed) allowed = judge_.review(ref);
  }
  if (!allowed) allowed.error().rule = std::string(without_folder(allowed.error().rule));
  return allowed;
}

Decision<> Decider::charge_outbound(const Permit& permit, uint64_t bytes) {
  TRY(still_allowed(permit));
  return charge_outbound(bytes);
}

Decision<names::HostName> Decider::dns_query(std::string_view name, std::string_view type) {
  auto host = names::HostName::parse(name);
  if (!host) {
    Denial denial{Reason::kInvalidName, std::string(kBuiltInRule), "That is not a valid host name."};
    const Intent intent{.action = Action::kDnsQuery, .host = without_user(before_query(name)), .method = type};
    return std::unexpected(conclude(intent, std::unexpected(std::move(denial))).error());
  }
  Intent intent{.action = Action::kDnsQuery, .host = host->str(), .method = type};
  Decision<Match> verdict = rules_.dns_query(*host);
  if (!verdict && verdict.error().reason == Reason::kNameNotAllowed && may_expand()) {
    verdict = Match{expansion_.origin};
    intent.cause = "approver_attached";
  }
  TRY(conclude(intent, std::move(verdict)));
  return std::move(*host);
}

Intent Decider::intent_of(const HttpRequest& request) {
  return {.action = Action::kHttpRequest,
          .scheme = scheme_name(request.scheme),
          .host = request.host.str(),
          .port = request.port,
          .method = request.method,
          .path = request.path.str(),
          .query = request.query,
          .protocol = request.websocket ? "websocket" : "",
          .body = request.body,
          .consent = request.consent};
}

bool Decider::needs_body(const HttpRequest& request) const {
  return judge_.needs_body(intent_of(request)) && match_request(request);
}

Decision<Permit> Decider::http_request(const HttpRequest& request) {
  auto permit = conclude(intent_of(request), within_request_budget(unless_closed(match_request(request))));
  if (permit && std::ranges::count(permit->conditions, &expansion_) > 0)
    expanded_.emplace(request.host.str(), request.port);
  if (permit) permit->asked = remember(request);
  return permit;
}

Decision<> Decider::git_push(const HttpRequest& request, std::span<const std::string> refs, Permit* carrier) {
  const std::string_view path = request.path.str();
  const auto intent_for = [&](std::string_view ref) {
    return Intent{.action = Action::kGitPush,
                  .scheme = scheme_name(request.scheme),
                  .host = request.host.str(),
                  .port = request.port,
                  .path = path.substr(0, path.rfind('/')),
                  .ref = ref};
  };
  // All are judged before any is recorded, so that the log shows no ref as allowed in a push that was refused.
  std::vector<Judged> allowed;
  Decision<> outcome;
  for (const std::string& ref : refs) {
    Judged judged = narrow(intent_for(ref), unless_closed(rules_.git_push(request, ref)));
    if (judged.verdict) {
      allowed.push_back(std::move(judged));
    } else if (Denial denial = settle(intent_for(ref), std::move(judged)).error(); outcome) {
      outcome = std::unexpected(std::move(denial));
    }
  }
  TRY(std::move(outcome));
  for (size_t i = 0; i < refs.size(); ++i) {
    Permit permit = TRY(settle(intent_for(refs[i]), std::move(allowed[i])));
    if (carrier != nullptr && permit.admitted && judge_.judges(Action::kGitPush)) {
      carrier->refs.push_back(*std::move(permit.admitted));
    }
  }
  return {};
}

std::optional<policy::Tunnel::Kind> Decider::tunnel_kind(const names::HostName& host, uint16_t port) const {
  const policy::Tunnel* found = rules_.find_tunnel(host, port);
  return found == nullptr ? std::nullopt : std::optional(found->kind);
}

Intent Decider::tunnel_intent(const names::HostName& host, uint16_t port) const {
  const std::string_view scheme = tunnel_kind(host, port) == policy::Tunnel::Kind::kPassthrough ? "tls" : "tcp";
  return {.action = Action::kNetConnect, .scheme = scheme, .host = host.str(), .port = port};
}

Decision<Permit> Decider::tunnel(const names::HostName& host, uint16_t port, const Consent* consent) {
  Intent intent = tunnel_intent(host, port);
  intent.consent = consent;
  auto permit = conclude(intent, unless_closed(with_needs(rules_.tunnel(host, port), nullptr)));
  if (permit) permit->asked = std::make_shared<Asked>(Asked{host, port, tunnel_kind(host, port)});
  return permit;
}

Decision<Permit> Decider::net_connect(const names::HostName& host, uint16_t port, std::string_view proxy) {
  return conclude({.action = Action::kNetConnect, .host = host.str(), .port = port, .proxy = proxy},
                  unless_closed(match_dialling(host, port)));
}

Decision<Permit> Decider::net_connect(const names::HostName& host, uint16_t port, const names::ApprovedAddress& address,
                                      std::string_view proxy) {
  return conclude({.action = Action::kNetConnect,
                   .host = host.str(),
                   .port = port,
                   .address = address.address().str(),
                   .proxy = proxy},
                  unless_closed(match_dialling(host, port)));
}

Denial Decider::direct_connect(const names::Endpoint& endpoint, std::string_view transport) {
  const std::string address = endpoint.address.str();
  const Attempt attempt{.action = Action::kNetConnect, .host = address, .port = endpoint.port, .transport = transport};
  if (names::classify(endpoint.address, {}) == names::AddressClass::kMetadata) {
    return refuse(attempt, Reason::kMetadataEndpoint,
                  strf("{} is a cloud metadata service, which no policy can allow.", address));
  }
  return refuse(attempt, Reason::kDirectConnection, strf("The sandbox cannot connect to the address {}.", address),
                "Use a host name, and ask the operator for a route to it.");
}

Decision<Permit> Decider::credential_issue(const policy::Capability& capability, const names::HostName& host,
                                           std::chrono::seconds lifetime) {
  return conclude({.action = Action::kCredentialIssue,
                   .host = host.str(),
                   .capability = capability.name,
                   .lease_seconds = lifetime.count()},
                  rules_.credential_issue(capability, host));
}

Denial Decider::refuse(const Attempt& attempt, Reason reason, std::string message, std::string remedy) {
  const Intent intent{.action = attempt.action,
                      .scheme = attempt.scheme ? scheme_name(*attempt.scheme) : "",
                      .host = without_user(before_query(attempt.host)),
                      .port = attempt.port,
                      .method = before_query(attempt.method),
                      .path = loggable_path(attempt.path),
                      .address = attempt.address,
                      .transport = attempt.transport};
  Denial denial{reason, std::string(attempt.rule), std::move(message), std::move(remedy)};
  return conclude(intent, std::unexpected(std::move(denial))).error();
}

Decision<> Decider::charge_outbound(uint64_t bytes) {
  if (summary_.outbound_limit_hit) return std::unexpected(outbound_denial());
  if (limits_.outbound_bytes && bytes > *limits_.outbound_bytes - summary_.outbound_bytes) {
    summary_.outbound_limit_hit = true;
    record_limit("outbound_bytes_max", *limits_.outbound_bytes);
    return std::unexpected(outbound_denial());
  }
  summary_.outbound_bytes += bytes;
  return {};
}

Decider::Judged Decider::narrow(const Intent& intent, Decision<Match> verdict) {
  verdict = unless_unapproved(intent, std::move(verdict));
  if (!verdict || intent.action == Action::kFileRead || (intent.exec != nullptr && intent.exec->is_operators)) {
    judge_.note(intent, !verdict);
    return {std::move(verdict)};
  }
  if (intent.action == Action::kNetConnect && intent.scheme.empty()) {
    // To the rules, a tunnel and the dialling for it are one connection, and tunnel() has asked them.
    const auto host = names::HostName::parse(intent.host);
    if (host && tunnel_kind(*host, intent.port)) return {std::move(verdict)};
  }
  if (judge_.judges(intent.action)) hooks_.poll_reads();
  auto admitted = judge_.judge(intent);
  if (!admitted) return {std::unexpected(std::move(admitted).error())};
  return {std::move(verdict), *std::move(admitted)};
}

// Every decision passes through here, and only here is a Permit made.
Decision<Permit> Decider::settle(const Intent& intent, Judged judged) {
  Decision<Match>& verdict = judged.verdict;
  if (!summary_.audit_limit_hit && (denial_bytes_ >= limits_.denial_log_bytes || log_.bytes() >= limits_.log_bytes)) {
    summary_.audit_limit_hit = true;
    if (log_.bytes() >= limits_.log_bytes) {
      record_limit("audit_log_bytes", limits_.log_bytes);
    } else {
      record_limit("audit_denial_bytes", limits_.denial_log_bytes);
    }
  }
  if (summary_.audit_limit_hit) return std::unexpected(count(intent, audit_denial(Reason::kAuditLimit)));

  const audit::SpanId span = log_.new_span();
  const uint64_t before = log_.bytes();
  if (const auto recorded = record(intent, verdict, span); !recorded) {
    summary_.audit_error = recorded.error().message;
    return std::unexpected(count(intent, audit_denial(Reason::kAuditUnavailable)));
  }
  if (verdict) {
    if (intent.action == Action::kHttpRequest) ledger_.count_request();
    return Permit{intent.action,
                  span,
                  clock_.uptime(),
                  without_folder(verdict->rule),
                  verdict->capability,
                  std::move(verdict->remove_json),
                  verdict->git,
                  std::move(verdict->conditions),
                  std::move(judged.admitted)};
  }
  verdict.error().rule = std::string(without_folder(verdict.error().rule));
  denial_bytes_ += log_.bytes() - before;
  return std::unexpected(count(intent, std::move(verdict).error()));
}

Decision<Match> Decider::unless_closed(Decision<Match> verdict) {
  if (!verdict) return verdict;
  if (summary_.outbound_limit_hit) return std::unexpected(outbound_denial());
  hooks_.poll_reads();
  TRY(check_labels(labels_, verdict->conditions));
  return verdict;
}

Denial Decider::outbound_denial() const {
  return {Reason::kOutboundLimit, "sandbox.resources.outbound_bytes_max",
          strf("This run may send {} bytes in all, and has tried to send more.", limits_.outbound_bytes.value_or(0)),
          "Ask the operator to raise sandbox.resources.outbound_bytes_max."};
}

}  // namespace sandboxctl::decide
