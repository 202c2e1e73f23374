#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "audit/record.h"
#include "base/result.h"
#include "policy/policy.h"

namespace sandboxctl::decide {

/// Why something was refused or failed. Scripts depend on the codes: add new ones (here, in denial.cc and in the
/// table in docs/audit.md), and rename none.
enum class Reason {
  // The policy does not allow it.
  kNameNotAllowed,
  kHostNotAllowed,
  kPortNotAllowed,  ///< Also the right port with the wrong scheme.
  kMethodNotAllowed,
  kPathNotAllowed,
  kWebsocketNotAllowed,
  kRepositoryNotAllowed,
  kFetchNotAllowed,
  kPushNotAllowed,
  kRefNotAllowed,
  kAudienceMismatch,
  kOutboundLimit,
  kRequestBudget,
  kToolCallBudget,
  kTokenBudget,
  kSpendBudget,
  kBudgetReserved,
  kModelNotPriced,
  kUnmeterableRequest,
  kCommandNotAllowed,
  kPackageInstall,
  kLocalMcpServer,
  kDeclaredMcpEndpoint,
  kUndeclaredMcpEndpoint,
  kUntraceableCommand,
  kLabelNotAccepted,
  kApprovalRequired,
  kApprovalDenied,
  kApprovalTimeout,
  kTooManyApprovals,
  kRuleForbids,
  kRuleNotMet,
  kRuleError,
  kUnreadableInput,
  kSnapshotDamaged,
  kMaliciousPackage,
  kRestoreFailed,
  kServerNotDeclared,
  kToolNotAllowed,
  kToolNotPinned,
  kToolChanged,
  kSchemaUnenforceable,
  kInvalidArguments,
  kArgumentNotAllowed,
  kFeatureNotAllowed,

  // Built-in checks.
  kInvalidName,
  kInvalidPath,
  kMalformedRequest,
  kRequestTooLarge,
  kNameMismatch,
  kUnsignableRequest,
  kSigningBusy,
  kMethodOverride,
  kUnsupportedProtocol,
  kUnreadablePush,
  kDirectConnection,
  kMetadataEndpoint,
  kAddressNotAllowed,
  kTooManyConnections,
  kTooManyStreams,
  kTooManyNames,
  kRequestTimeout,
  kTlsHandshake,  ///< With the sandbox, not with an upstream.
  kAuditUnavailable,
  kAuditLimit,

  // It was allowed, and then failed.
  kPolicyReloaded,
  kCredentialUnavailable,
  kUpstreamUnresolved,
  kUpstreamUnreachable,
  kUpstreamProxy,
  kUpstreamCertificate,
  kUpstreamProtocol,
  kUpstreamClosed,
  kUpstreamTimeout,
  kUnsearchableReply,
  kUnfilterableReply,
  kClientClosed,

  kMaxValue = kClientClosed,
};

/// The stable snake_case code: "host_not_allowed".
std::string_view to_string(Reason reason);

/// The `rule` of a denial that no line of the policy made.
inline constexpr std::string_view kBuiltInRule = "built-in";
inline constexpr std::string_view kDefaultRule = "default-deny";

/// How much of a text from the sandbox a Denial quotes.
inline constexpr size_t kMaxQuotedBytes = 200;

/// A refusal, in words for the agent. The texts may quote what it sent, so escape them for where they go.
struct Denial {
  Reason reason;
  policy::Origin rule;  ///< The route that came closest to allowing it, else kDefaultRule or kBuiltInRule.
  std::string message;  ///< One sentence: what was refused, and why.
  std::string remedy;   ///< What to ask the operator for; empty where no policy could allow it.
};

template <typename T = void>
using Decision = Result<T, Denial>;

struct DenialCount {
  audit::Action action;
  std::string what;  ///< "GET https://api.example.com/v1/models". From the sandbox: show it through printable().
  Reason reason;
  uint64_t count = 0;
};

/// What `run` says at exit. base/wire.h can carry it, in under 8 KiB.
struct Summary {
  static constexpr size_t kMaxKinds = 20;
  static constexpr size_t kMaxWhatBytes = 200;

  std::vector<DenialCount> denials;  ///< The first kMaxKinds different ones, in order of first sight.
  uint64_t total_denials = 0;        ///< Those that are not listed included.
  uint64_t outbound_bytes = 0;
  bool outbound_limit_hit = false;
  bool audit_limit_hit = false;          ///< See Limits.
  std::string audit_error;               ///< Why the log could not be written, if it could not.
  std::vector<std::string> labels;       ///< The first kMaxKinds that the sandbox acquired.
  std::vector<std::string> budgets_hit;  ///< Their keys: "tokens_max".
  std::string budget_use;                ///< As Ledger::describe_use() gives it.
  std::optional<Denial> save_refusal;    ///< Why the rules do not let the workspace be saved, if they do not.
};

}  // namespace sandboxctl::decide
