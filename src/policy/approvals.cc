// execution.require_approval_for, the section `approvals`, --ask and --approve.

#include "policy/approvals.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "policy/flags.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

constexpr std::array<std::string_view, 6> kApprovalKindNames{
    "network_expansion", "publish", "persistent_write", "route", "command", "tool"};

void warn_of_routes_to_webhook(const ServiceUrl& webhook, int line, Draft& draft) {
  if (!can_post_to(draft.policy.network, webhook.host(), webhook.port())) return;
  draft.warn("webhook_reachable", line,
             "a route lets the sandbox post to the webhook's host, where it could fake an ask",
             "narrow the route, or give the webhook a host of its own");
}

}  // namespace

std::string_view to_string(ApprovalKind kind) { return kApprovalKindNames.at(static_cast<size_t>(kind)); }

Result<> read_approvals(const Node& document, Draft& draft) {
  Approvals& out = draft.policy.approvals;
  for (const Node& kind : document["execution"]["require_approval_for"].children) {
    if (kind.text == "network_expansion") out.network_expansion = draft.origin(kind.line);
    if (kind.text == "publish") out.publish = draft.origin(kind.line);
    if (kind.text == "persistent_write") out.persistent_write = draft.origin(kind.line);
  }
  const Node& section = document["approvals"];
  out.timeout_seconds = number_in(section["timeout_seconds"]).value_or(out.timeout_seconds);
  if (const Node* webhook = section.find("webhook")) {
    out.webhook = TRY(at_line(webhook->line, ServiceUrl::parse(webhook->text)));
    warn_of_routes_to_webhook(*out.webhook, webhook->line, draft);
  }
  return {};
}

void apply_ask_flag(Policy& policy) {
  policy.approvals.person_attached = true;
  if (!policy.approvals.network_expansion) policy.approvals.network_expansion = "--ask";
}

Result<> apply_approve_flag(Policy& policy, std::string_view argument) {
  std::vector<ApprovalKind> ahead = policy.approvals.ahead;
  for (const std::string_view name : split(argument, ',')) {
    const auto* const found = std::ranges::find(kApprovalKindNames, name);
    if (found == kApprovalKindNames.end()) {
      return fail(strf("--approve: '{}' is not a kind of approval", excerpt(name)),
                  "write network_expansion, publish, persistent_write, route, command or tool");
    }
    ahead.push_back(static_cast<ApprovalKind>(found - kApprovalKindNames.begin()));
  }
  policy.approvals.ahead = std::move(ahead);
  return {};
}

bool Approvals::is_given_ahead(ApprovalKind kind) const { return std::ranges::count(ahead, kind) > 0; }

}  // namespace sandboxctl::policy
