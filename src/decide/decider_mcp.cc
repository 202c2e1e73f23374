// The Decider's part in an MCP call: labels, rules, budget, approval and the records.

#include "audit/attributes.h"
#include "decide/decider.h"
#include "decide/labels.h"

namespace sandboxctl::decide {
namespace {

Intent mcp_intent(const McpCall& call) {
  return {.action = audit::Action::kMcpCall, .consent = call.consent, .mcp = &call};
}

}  // namespace

Decision<Match> Decider::narrow_mcp(const McpCall& call, Decision<Match> verdict) {
  if (!verdict) return verdict;
  hooks_.poll_reads();
  TRY(check_labels(labels_, verdict->conditions, call.tool.empty() ? "server" : "tool"));
  if (call.method != kToolCallMethod) return verdict;
  if (auto room = ledger_.room_for_tool_call(call.microdollars); !room) {
    TRY(judge_.would_allow(mcp_intent(call)));
    return std::unexpected(note_budget(std::move(room).error()));
  }
  if (std::ranges::any_of(verdict->conditions, &policy::Conditions::approval)) {
    verdict->needs.push_back(policy::ApprovalKind::kTool);
  }
  return verdict;
}

std::unique_ptr<Consent> Decider::ask(const McpCall& call, const Decision<Match>& verdict, std::function<void()> wake) {
  if (!asks_.attached()) return nullptr;
  const std::string detail = call.rest.empty() ? "" : strf("with {}", call.rest);
  return ask(mcp_intent(call), narrow_mcp(call, verdict), {.detail = detail}, std::move(wake));
}

Decision<Permit> Decider::mcp_call(const McpCall& call, Decision<Match> verdict) {
  Permit permit = TRY(conclude(mcp_intent(call), narrow_mcp(call, std::move(verdict))));
  if (call.method == kToolCallMethod) CHECK(charge_tool_call(call.microdollars).has_value());
  return permit;
}

void Decider::confer(const policy::Conditions& source) {
  if (!source.label.empty()) acquire(source.label, source.origin, {}, "labelled_tool");
}

void Decider::record_mcp_effect(const Permit& permit, const McpEffect& effect) {
  namespace attr = audit::attr;
  using audit::Attribute;
  // A call that awaits input has done nothing yet, so no rule may take it for a success.
  if (permit.admitted && (effect.outcome == "result" || effect.outcome == "tool_error")) {
    judge_.note_tool_result(*permit.admitted, effect.outcome == "tool_error");
  } else if (permit.admitted) {
    judge_.note_error(*permit.admitted);
  }
  const auto elapsed = std::chrono::duration_cast<std::chrono::microseconds>(clock_.uptime() - permit.since);
  const policy::Wide picodollars = policy::Wide{effect.microdollars} * policy::kMillion;
  log_.queue(audit::Event::kEffect, effect.error ? audit::Severity::kWarning : audit::Severity::kInfo, permit.span,
             {{attr::kAction, to_string(permit.action)},
              {attr::kMcpOutcome, effect.outcome},
              Attribute::unless_zero(attr::kBytesSent, effect.bytes_sent),
              Attribute::unless_zero(attr::kBytesReceived, effect.reply.size()),
              {attr::kResultHash, effect.reply.empty() ? "" : log_.request_hash(permit.action, {&effect.reply, 1})},
              {attr::kCost, picodollars == 0 ? "" : policy::dollars_text(picodollars)},
              {attr::kMicroseconds, elapsed.count()},
              {attr::kErrorType, effect.error ? to_string(*effect.error) : ""},
              {attr::kErrorMessage, effect.detail}});
}

}  // namespace sandboxctl::decide
