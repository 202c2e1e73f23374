// The part of the Decider that says what needs an approval, asks for it, and holds an action to the answer.

#include <algorithm>

#include "base/text.h"
#include "decide/decider.h"
#include "decide/publishing.h"
#include "jsonrpc/json.h"

namespace sandboxctl::decide {
namespace {

using policy::ApprovalKind;

bool is_only_uncovered(const Denial& denial) {
  return denial.reason == Reason::kHostNotAllowed || denial.reason == Reason::kPortNotAllowed ||
         denial.reason == Reason::kMethodNotAllowed || denial.reason == Reason::kPathNotAllowed;
}

/// A request that no route covers has none of a route's protections, so it may not go where those matter: to a host
/// whose replies are labelled or filtered, to one that would be shown a client certificate, or to the approver.
bool is_closed_to_expansion(const names::HostName& host, const policy::Network& network,
                            const policy::Approvals& approvals) {
  const auto guards = [&](const policy::Route& route) {
    return (!route.conditions.label.empty() || !route.remove_json.empty()) && route.host.matches(host);
  };
  const auto labels = [&](const policy::Tunnel& to) { return !to.conditions.label.empty() && to.host.matches(host); };
  const auto signs_in = [&](const policy::UpstreamTls& tls) {
    return !tls.client_key.empty() && tls.host.matches(host);
  };
  return std::ranges::any_of(network.routes, guards) || std::ranges::any_of(network.tunnels, labels) ||
         std::ranges::any_of(network.upstream.tls, signs_in) ||
         (approvals.webhook && approvals.webhook->host() == host);
}

/// Never cut in silence: the approver must know that there is more.
std::string within_ask_limit(std::string text) {
  constexpr size_t kKept = kMaxAskTextBytes - 64;
  if (text.size() <= kMaxAskTextBytes) return text;
  return strf("{} ... and {} more bytes", std::string_view(text).substr(0, kKept), text.size() - kKept);
}

/// The agent chooses the order of the arguments. Where they will be cut, a long one must not hide the others.
std::string words_for_call(const McpCall& call) {
  std::string words = strf("{} {} {}", call.server, call.tool, call.arguments);
  if (within_ask_limit(words) == words) return words;
  const auto arguments = jsonrpc::parse(call.arguments, jsonrpc::Reading::kRelayed);
  if (!arguments || !arguments->is_object()) return words;
  std::vector<std::string> members;
  members.reserve(arguments->get_object().size());
  for (const auto& member : arguments->get_object()) {
    members.push_back(strf("{}:{}", jsonrpc::write(jsonrpc::Value(member.key())), jsonrpc::write(member.value())));
  }
  std::ranges::stable_sort(members, {}, [](const std::string& member) { return member.size(); });
  return strf("{} {} {{{}}}", call.server, call.tool, join(members, ","));
}

std::string words_for(const Intent& intent) {
  if (intent.mcp != nullptr) return words_for_call(*intent.mcp);
  if (intent.exec == nullptr) {
    return strf("{} {}{}{}{}", intent.method.empty() ? "connect to" : intent.method,
                audit::endpoint_text(intent.scheme, intent.host, intent.port), intent.path,
                intent.query.empty() ? "" : "?", intent.query);
  }
  // The first argument is whatever the caller chose to call the program.
  std::string words = shell_word(intent.exec->program);
  for (size_t i = 1; i < intent.exec->arguments.size(); ++i) words += " " + shell_word(intent.exec->arguments[i]);
  return words;
}

Denial denial_for_outcome(Answer::Outcome outcome, std::string rule, const std::string& kinds) {
  switch (outcome) {
    case Answer::Outcome::kDenied:
      return {Reason::kApprovalDenied, std::move(rule), "The approver said no.", "Do not try it again unless told to."};
    case Answer::Outcome::kTimedOut:
      return {Reason::kApprovalTimeout, std::move(rule), "This needs an approval, and none came in time.",
              "Ask the operator to answer in `sandboxctl approvals watch`, and try again."};
    case Answer::Outcome::kTooMany:
      return {Reason::kTooManyApprovals, std::move(rule), "This needs an approval, and too many have been asked for.",
              "Wait a minute, and ask for one thing at a time."};
    case Answer::Outcome::kWithdrawn:
      return {Reason::kClientClosed, std::move(rule), "The client gave up waiting for an approval."};
    case Answer::Outcome::kApproved:
    case Answer::Outcome::kNobody: break;
  }
  return {Reason::kApprovalRequired, std::move(rule), "This needs a person's approval, and nobody is there to ask.",
          strf("Ask the operator to run `sandboxctl approvals watch`, or to start the run with --approve {}.", kinds)};
}

}  // namespace

bool Decider::may_expand() const {
  return behaviour_.approvals.network_expansion &&
         (asks_.attached() || behaviour_.approvals.is_given_ahead(ApprovalKind::kNetworkExpansion));
}

std::vector<ApprovalKind> Decider::kinds_to_ask(const Match& match) const {
  std::vector<ApprovalKind> kinds = match.needs;
  std::erase_if(kinds, [this](ApprovalKind kind) { return behaviour_.approvals.is_given_ahead(kind); });
  return kinds;
}

Decision<Match> Decider::with_needs(Decision<Match> verdict, const HttpRequest* request) const {
  if (!verdict) return verdict;
  const auto marked = [&](bool policy::Conditions::* mark) { return std::ranges::any_of(verdict->conditions, mark); };
  if (behaviour_.approvals.publish &&
      (marked(&policy::Conditions::publish) || (request != nullptr && looks_like_publishing(*request)))) {
    verdict->needs.push_back(ApprovalKind::kPublish);
  }
  if (marked(&policy::Conditions::approval)) verdict->needs.push_back(ApprovalKind::kRoute);
  return verdict;
}

Decision<Match> Decider::match_request(const HttpRequest& request) const {
  Decision<Match> verdict = rules_.http_request(request);
  if (!verdict && (may_expand() || (request.consent != nullptr && behaviour_.approvals.network_expansion)) &&
      is_only_uncovered(verdict.error()) && !is_closed_to_expansion(request.host, network(), behaviour_.approvals)) {
    verdict = Match{.rule = expansion_.origin, .conditions = {&expansion_}, .needs = {ApprovalKind::kNetworkExpansion}};
  }
  return with_needs(std::move(verdict), &request);
}

Decision<Match> Decider::match_exec(const Exec& exec) const {
  const CommandMatch command = TRY(judge_command(behaviour_.execution, exec));
  Match match{command.rule};
  if (command.needs_approval) match.needs.push_back(ApprovalKind::kCommand);
  return match;
}

Decision<Match> Decider::match_dialling(const names::HostName& host, uint16_t port) const {
  Decision<Match> verdict = rules_.net_connect(host, port);
  if (!verdict && expanded_.contains({host.str(), port})) return Match{expansion_.origin};
  return verdict;
}

bool Decider::must_ask(const HttpRequest& request) {
  return asks_.attached() && is_worth_asking(match_request(request));
}

bool Decider::is_worth_asking(Decision<Match> verdict) {
  if (!verdict || kinds_to_ask(*verdict).empty()) return false;
  // A tool need not use the network, and narrow_mcp() has seen to its labels.
  return std::ranges::count(verdict->needs, ApprovalKind::kTool) > 0 || unless_closed(std::move(verdict));
}

std::unique_ptr<Consent> Decider::ask(const HttpRequest& request, Prompt prompt, std::function<void()> wake) {
  if (!asks_.attached()) return nullptr;
  return ask(intent_of(request), match_request(request), std::move(prompt), std::move(wake));
}

std::unique_ptr<Consent> Decider::ask(const Exec& exec, std::function<void()> wake) {
  if (!asks_.attached()) return nullptr;
  hooks_.poll_reads();
  return ask(
      {.action = audit::Action::kProcessExec, .exec = &exec}, match_exec(exec),
      {.detail = exec.arguments_cut ? "it has more arguments than could be read" : "", .bound = !exec.arguments_cut},
      std::move(wake));
}

std::unique_ptr<Consent> Decider::ask(const names::HostName& host, uint16_t port, std::function<void()> wake) {
  if (!asks_.attached()) return nullptr;
  return ask(tunnel_intent(host, port), with_needs(rules_.tunnel(host, port), nullptr),
             {.detail = "a connection that is relayed unread", .bound = false}, std::move(wake));
}

std::unique_ptr<Consent> Decider::ask(Intent intent, const Decision<Match>& verdict, Prompt prompt,
                                      std::function<void()> wake) {
  // Nobody is troubled with what would be refused whatever they said.
  if (!is_worth_asking(verdict) || summary_.audit_limit_hit || !judge_.would_allow(intent)) return nullptr;
  if (intent.action == audit::Action::kHttpRequest && !ledger_.room_for_request()) return nullptr;

  auto consent =
      std::make_unique<Consent>(asks_, (prompt.bound ? "whole " : "part ") + prompt.binding, std::move(wake));
  intent.consent = consent.get();
  Ask question{.action = intent.action,
               .kinds = kinds_to_ask(*verdict),
               .rule = within_ask_limit(std::string(verdict->rule)),
               .what = within_ask_limit((principal_.empty() ? "" : principal_ + ": ") + words_for(intent)),
               .detail = within_ask_limit(std::move(prompt.detail)),
               .hash = hash_of(intent),
               .bound = prompt.bound};
  asks_.open(*consent, std::move(question), [&] {
    const auto recorded = record(intent, verdict, log_.new_span());
    if (!recorded) summary_.audit_error = recorded.error().message;
    return recorded.has_value();
  });
  return consent;
}

Decision<Match> Decider::unless_unapproved(const Intent& intent, Decision<Match> verdict) {
  if (!verdict || verdict->needs.empty()) return verdict;
  const std::vector<ApprovalKind> kinds = kinds_to_ask(*verdict);
  const Consent* consent = intent.consent;
  const auto outcome = consent != nullptr && consent->answer() ? consent->answer()->outcome : Answer::Outcome::kNobody;
  const auto is_approved = [&](ApprovalKind kind) {
    return outcome == Answer::Outcome::kApproved && std::ranges::count(consent->kinds(), kind) > 0;
  };
  if (std::ranges::all_of(kinds, is_approved)) return verdict;
  // Where a rule is why nobody was asked, the rule is the reason to give.
  if (consent == nullptr) TRY(judge_.would_allow(intent));
  return std::unexpected(denial_for_outcome(outcome, std::string(verdict->rule), kinds_text(kinds)));
}

}  // namespace sandboxctl::decide
