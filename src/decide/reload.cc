// How a Decider takes a changed policy.

#include <algorithm>
#include <set>

#include "audit/attributes.h"
#include "decide/decider.h"
#include "decide/labels.h"

namespace sandboxctl::decide {
namespace {

std::set<std::string_view> labels_conferred(std::span<const policy::Conditions* const> routes) {
  std::set<std::string_view> labels;
  for (const policy::Conditions* route : routes) {
    if (!route->label.empty()) labels.insert(route->label);
  }
  return labels;
}

/// Whether what is under way is being done as the new routes would have it done.
bool has_same_terms(const Permit& permit, const Match& match) {
  const auto gains = [&](bool policy::Conditions::* mark) {
    return std::ranges::any_of(match.conditions, mark) && std::ranges::none_of(permit.conditions, mark);
  };
  if (gains(&policy::Conditions::approval) || gains(&policy::Conditions::publish)) return false;
  return permit.capability == match.capability && permit.remove_json == match.remove_json && permit.git == match.git &&
         labels_conferred(permit.conditions) == labels_conferred(match.conditions);
}

std::unexpected<Denial> must_start_again() {
  return std::unexpected(Denial{Reason::kPolicyReloaded, std::string(kBuiltInRule),
                                "The policy has changed in a way that cannot be applied to this while it is under way.",
                                "Try it again."});
}

}  // namespace

std::shared_ptr<const Asked> remember(const HttpRequest& request) {
  return std::make_shared<Asked>(Asked{request.host, request.port, std::nullopt, request.path, request.scheme,
                                       std::string(request.method), std::string(request.query), request.websocket,
                                       request.body ? std::optional(*request.body) : std::nullopt});
}

Result<Reloaded> Decider::reload(Successor next, const std::function<void(bool)>& on_change) {
  namespace attr = audit::attr;
  const bool rules_changed = judge_.differs_from(next.rules);
  std::optional<rules::Engine> engine;
  if (rules_changed) engine = TRY(judge_.engine_for(next.rules));
  TRY(log_.write(audit::Event::kReload, audit::Severity::kInfo, audit::SpanId::kNone,
                 {{attr::kPolicyHash, next.hash},
                  {attr::kUser, next.user},
                  {attr::kUnseen, next.ignore_unseen ? "ignored" : ""}}));

  // Moving them moves none of the routes that permits point into.
  static_assert(std::is_nothrow_move_constructible_v<Rules>);
  retired_rules_.push_back(std::exchange(rules_, Rules(std::move(next.network))));
  Reloaded reloaded;
  if (engine) {
    const auto unseen = next.ignore_unseen ? rules::Unseen::kIgnore : rules::Unseen::kDeny;
    reloaded.gaps = judge_.replace(next.rules, *std::move(engine), unseen);
    if (reloaded.gaps.size() > Reloaded::kMaxGaps) reloaded.gaps.resize(Reloaded::kMaxGaps);
  }
  on_change(rules_changed);

  // Closing one is an event in the history, and lets others move. So all are judged before any is woken.
  hooks_.poll_reads();
  for (Decider* principal : std::vector(common_->principals)) {
    reloaded.closed += principal->open_permits_.review_all([&](Permit& permit) {
      Decision<> stands = principal->judge_again(permit, rules_changed);
      if (!stands) stands.error().rule.erase(0, stands.error().rule.rfind('/') + 1);
      return stands;
    });
  }
  return reloaded;
}

Decision<> Decider::judge_again(Permit& permit, bool rules_changed) {
  CHECK(permit.asked != nullptr);
  const Asked& asked = *permit.asked;
  Intent intent{.action = audit::Action::kNetConnect, .host = asked.host.str(), .port = asked.port};
  Match match;
  if (asked.path) {
    const HttpRequest request{asked.scheme, asked.host,  asked.port,      asked.method,
                              *asked.path,  asked.query, asked.websocket, asked.body ? &*asked.body : nullptr};
    // What no route covers stands on its approval. What a route covered must find one again.
    const bool was_expansion = std::ranges::count(permit.conditions, &expansion_) > 0;
    match = TRY(was_expansion ? match_request(request) : rules_.http_request(request));
    if (rules_changed) TRY(judge_.readmit(intent));
    intent = intent_of(request);
    // Neither the refs of a push nor a body that no rule could read were kept.
    const bool lacks_body = rules_changed && !asked.body && !asked.websocket && judge_.needs_body(intent);
    if (permit.git == GitService::kPush || lacks_body) return must_start_again();
  } else {
    match = TRY(rules_.tunnel(asked.host, asked.port));
    if (tunnel_kind(asked.host, asked.port) != asked.tunnel) return must_start_again();
    intent.scheme = asked.tunnel == policy::Tunnel::Kind::kPassthrough ? "tls" : "tcp";
  }
  TRY(check_labels(labels_, match.conditions));
  if (rules_changed) {
    rules::Case admitted = TRY(judge_.readmit(intent));
    if (permit.admitted) admitted.number = permit.admitted->number;
    permit.admitted = std::move(admitted);
  }
  if (!has_same_terms(permit, match)) return must_start_again();
  permit.conditions = std::move(match.conditions);
  return {};
}

}  // namespace sandboxctl::decide
