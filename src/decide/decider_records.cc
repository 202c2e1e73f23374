// How a Decider puts its decisions, and their effects, on record.

#include <algorithm>

#include "audit/attributes.h"
#include "decide/decider.h"

namespace sandboxctl::decide {

namespace attr = audit::attr;
using audit::Action;
using audit::Attribute;

namespace {

/// What a decision's record says of approvals.
struct ApprovalRecord {
  bool is_ask = false;
  std::optional<std::string_view> reason;
  std::string id;
  std::string kinds;
  std::string_view by;
};

ApprovalRecord approval_record(std::string_view run, const Intent& intent, const Decision<Match>& verdict) {
  ApprovalRecord record;
  if (verdict && !verdict->needs.empty())
    record = {.reason = "approved", .kinds = kinds_text(verdict->needs), .by = "--approve"};
  const Consent* consent = intent.consent;
  if (consent == nullptr) return record;
  if (consent->number() != 0) record.id = ask_id(run, consent->number());
  if (!verdict) record.kinds = kinds_text(consent->kinds());
  const std::optional<Answer>& answer = consent->answer();
  record.is_ask = !answer;
  if (!answer) record.reason = to_string(Reason::kApprovalRequired);
  record.by = answer ? std::string_view(answer->by) : std::string_view();
  return record;
}

}  // namespace

void Decider::record_effect(const Permit& permit, const Effect& effect) {
  if (permit.admitted && effect.error) {
    judge_.note_error(*permit.admitted);
  } else if (permit.admitted && permit.action == Action::kNetConnect) {
    judge_.note_response(*permit.admitted,
                         {{"bytes_sent", effect.bytes_sent}, {"bytes_received", effect.bytes_received}});
  } else if (permit.admitted && permit.action != Action::kHttpRequest) {
    judge_.note_response(*permit.admitted, {});
  }
  const auto elapsed = std::chrono::duration_cast<std::chrono::microseconds>(clock_.uptime() - permit.since);
  log_.queue(audit::Event::kEffect, effect.error ? audit::Severity::kWarning : audit::Severity::kInfo, permit.span,
             {{attr::kAction, to_string(permit.action)},
              {attr::kPrincipal, principal_},
              Attribute::unless_zero(attr::kStatus, effect.status),
              Attribute::unless_zero(attr::kBytesSent, effect.bytes_sent),
              Attribute::unless_zero(attr::kBytesReceived, effect.bytes_received),
              {attr::kModel, effect.charge.model},
              Attribute::unless_zero(attr::kInputTokens, effect.charge.tokens.input),
              Attribute::unless_zero(attr::kOutputTokens, effect.charge.tokens.output),
              Attribute::unless_zero(attr::kCacheReadTokens, effect.charge.tokens.cache_read),
              Attribute::unless_zero(attr::kCacheWriteTokens, effect.charge.tokens.cache_write),
              {attr::kUsageBasis, effect.charge.basis},
              {attr::kCost, effect.charge.dollars},
              {attr::kMicroseconds, elapsed.count()},
              {attr::kErrorType, effect.error ? to_string(*effect.error) : ""},
              {attr::kErrorMessage, effect.detail}});
}

std::string Decider::hash_of(const Intent& intent) const {
  const std::string port = std::to_string(intent.port);
  std::vector<std::string_view> fields = {intent.scheme, intent.host,  port,           intent.method,
                                          intent.path,   intent.query, intent.address, intent.capability};
  if (intent.exec != nullptr) {
    fields.assign(intent.exec->arguments.begin(), intent.exec->arguments.end());
    fields.push_back(intent.exec->program);
  }
  if (const McpCall* call = intent.mcp) fields = {call->server, call->method, call->tool, call->arguments, call->rest};
  if (intent.consent != nullptr) fields.push_back(intent.consent->binding());
  if (!principal_.empty()) fields.push_back(principal_);
  return log_.request_hash(intent.action, fields);
}

Result<> Decider::record(const Intent& intent, const Decision<Match>& verdict, audit::SpanId span) {
  const Exec exec = intent.exec != nullptr ? *intent.exec : Exec{};
  const McpCall mcp = intent.mcp != nullptr ? *intent.mcp : McpCall{};
  const ApprovalRecord approval = approval_record(behaviour_.run, intent, verdict);
  const bool is_dns = intent.action == Action::kDnsQuery;
  return log_.write(
      audit::Event::kDecision, verdict ? audit::Severity::kInfo : audit::Severity::kWarning, span,
      {{attr::kAction, to_string(intent.action)},
       {attr::kPrincipal, principal_},
       {attr::kVerdict, approval.is_ask ? "ask"
                        : verdict       ? "allow"
                                        : "deny"},
       {attr::kReason, verdict ? approval.reason.value_or(intent.cause) : to_string(verdict.error().reason)},
       {attr::kRule, verdict ? verdict->rule : verdict.error().rule},
       {attr::kProgram, exec.program},
       Attribute::unless_zero(attr::kArgumentCount, exec.arguments.size()),
       exec.typed_by ? Attribute(attr::kUser, *exec.typed_by) : Attribute(attr::kUser, ""),
       {attr::kUnverified, exec.verified ? "" : "traced by another process"},
       {attr::kFile, intent.file},
       {attr::kLabel, intent.label},
       {attr::kMcpServer, mcp.server},
       {attr::kMcpMethod, mcp.method},
       {attr::kTool, mcp.tool},
       {attr::kToolArguments, mcp.argument_names},
       {attr::kScheme, intent.scheme},
       {is_dns ? attr::kQuestionName : attr::kHost, intent.host},
       Attribute::unless_zero(attr::kPort, intent.port),
       {is_dns ? attr::kQuestionType : attr::kMethod, intent.method},
       {attr::kPath, intent.path},
       {attr::kProtocol, intent.protocol},
       {attr::kRef, intent.ref},
       {attr::kPeer, intent.address},
       {attr::kProxy, intent.proxy},
       {attr::kTransport, intent.transport},
       {attr::kCapability, verdict ? verdict->capability : intent.capability},
       Attribute::unless_zero(attr::kLeaseSeconds, intent.lease_seconds),
       {attr::kApprovalId, approval.id},
       {attr::kApprovalKinds, approval.kinds},
       {attr::kApprover, approval.by},
       {attr::kRequestHash, hash_of(intent)}});
}

Denial Decider::count(const Intent& intent, Denial denial) {
  // A resolver asks for A and AAAA alike, which is one refusal to a reader.
  const bool with_method = intent.action != Action::kDnsQuery && !intent.method.empty();
  std::string what = strf("{}{}{}{}", with_method ? intent.method : "", with_method ? " " : "",
                          audit::endpoint_text(intent.scheme, intent.host, intent.port), intent.path);
  if (intent.exec != nullptr) what = intent.exec->program;
  if (const McpCall* call = intent.mcp)
    what = trim(strf("{} {}", call->server, call->tool.empty() ? call->method : call->tool));
  if (!intent.ref.empty()) what = strf("{} to {}", intent.ref, what);
  if (!principal_.empty()) what = strf("{}: {}", principal_, what);
  if (what.size() > Summary::kMaxWhatBytes) what.replace(Summary::kMaxWhatBytes - 3, std::string::npos, "...");

  ++summary_.total_denials;
  const auto known = std::ranges::find_if(summary_.denials, [&](const DenialCount& kind) {
    return kind.action == intent.action && kind.reason == denial.reason && kind.what == what;
  });
  if (known != summary_.denials.end()) {
    ++known->count;
  } else if (summary_.denials.size() < Summary::kMaxKinds) {
    summary_.denials.push_back({intent.action, std::move(what), denial.reason, 1});
  }
  return denial;
}

void Decider::record_limit(std::string_view name, uint64_t value) {
  const auto written = log_.write(audit::Event::kLimit, audit::Severity::kWarning, audit::SpanId::kNone,
                                  {{attr::kLimit, name}, {attr::kLimitValue, value}});
  if (!written) summary_.audit_error = written.error().message;
}

}  // namespace sandboxctl::decide
