#include "decide/denial.h"

#include <utility>

namespace sandboxctl::decide {

std::string_view to_string(Reason reason) {
  switch (reason) {
    case Reason::kNameNotAllowed: return "name_not_allowed";
    case Reason::kHostNotAllowed: return "host_not_allowed";
    case Reason::kPortNotAllowed: return "port_not_allowed";
    case Reason::kMethodNotAllowed: return "method_not_allowed";
    case Reason::kPathNotAllowed: return "path_not_allowed";
    case Reason::kWebsocketNotAllowed: return "websocket_not_allowed";
    case Reason::kRepositoryNotAllowed: return "repository_not_allowed";
    case Reason::kFetchNotAllowed: return "fetch_not_allowed";
    case Reason::kPushNotAllowed: return "push_not_allowed";
    case Reason::kRefNotAllowed: return "ref_not_allowed";
    case Reason::kAudienceMismatch: return "audience_mismatch";
    case Reason::kOutboundLimit: return "outbound_limit";
    case Reason::kRequestBudget: return "request_budget";
    case Reason::kToolCallBudget: return "tool_call_budget";
    case Reason::kTokenBudget: return "token_budget";
    case Reason::kSpendBudget: return "spend_budget";
    case Reason::kBudgetReserved: return "budget_reserved";
    case Reason::kModelNotPriced: return "model_not_priced";
    case Reason::kUnmeterableRequest: return "unmeterable_request";
    case Reason::kCommandNotAllowed: return "command_not_allowed";
    case Reason::kPackageInstall: return "package_install";
    case Reason::kLocalMcpServer: return "local_mcp_server";
    case Reason::kDeclaredMcpEndpoint: return "declared_mcp_endpoint";
    case Reason::kUndeclaredMcpEndpoint: return "undeclared_mcp_endpoint";
    case Reason::kUntraceableCommand: return "untraceable_command";
    case Reason::kLabelNotAccepted: return "label_not_accepted";
    case Reason::kApprovalRequired: return "approval_required";
    case Reason::kApprovalDenied: return "approval_denied";
    case Reason::kApprovalTimeout: return "approval_timeout";
    case Reason::kTooManyApprovals: return "too_many_approvals";
    case Reason::kRuleForbids: return "rule_forbids";
    case Reason::kRuleNotMet: return "rule_not_met";
    case Reason::kRuleError: return "rule_error";
    case Reason::kUnreadableInput: return "unreadable_input";
    case Reason::kSnapshotDamaged: return "snapshot_damaged";
    case Reason::kMaliciousPackage: return "malicious_package";
    case Reason::kRestoreFailed: return "restore_failed";
    case Reason::kServerNotDeclared: return "server_not_declared";
    case Reason::kToolNotAllowed: return "tool_not_allowed";
    case Reason::kToolNotPinned: return "tool_not_pinned";
    case Reason::kToolChanged: return "tool_changed";
    case Reason::kSchemaUnenforceable: return "schema_unenforceable";
    case Reason::kInvalidArguments: return "invalid_arguments";
    case Reason::kArgumentNotAllowed: return "argument_not_allowed";
    case Reason::kFeatureNotAllowed: return "feature_not_allowed";
    case Reason::kInvalidName: return "invalid_name";
    case Reason::kInvalidPath: return "invalid_path";
    case Reason::kMalformedRequest: return "malformed_request";
    case Reason::kRequestTooLarge: return "request_too_large";
    case Reason::kNameMismatch: return "name_mismatch";
    case Reason::kUnsignableRequest: return "unsignable_request";
    case Reason::kSigningBusy: return "signing_busy";
    case Reason::kMethodOverride: return "method_override";
    case Reason::kUnsupportedProtocol: return "unsupported_protocol";
    case Reason::kUnreadablePush: return "unreadable_push";
    case Reason::kDirectConnection: return "direct_connection";
    case Reason::kMetadataEndpoint: return "metadata_endpoint";
    case Reason::kAddressNotAllowed: return "address_not_allowed";
    case Reason::kTooManyConnections: return "too_many_connections";
    case Reason::kTooManyStreams: return "too_many_streams";
    case Reason::kTooManyNames: return "too_many_names";
    case Reason::kRequestTimeout: return "request_timeout";
    case Reason::kTlsHandshake: return "tls_handshake";
    case Reason::kAuditUnavailable: return "audit_unavailable";
    case Reason::kAuditLimit: return "audit_limit";
    case Reason::kPolicyReloaded: return "policy_reloaded";
    case Reason::kCredentialUnavailable: return "credential_unavailable";
    case Reason::kUpstreamUnresolved: return "upstream_unresolved";
    case Reason::kUpstreamUnreachable: return "upstream_unreachable";
    case Reason::kUpstreamProxy: return "upstream_proxy";
    case Reason::kUpstreamCertificate: return "upstream_certificate";
    case Reason::kUpstreamProtocol: return "upstream_protocol";
    case Reason::kUpstreamClosed: return "upstream_closed";
    case Reason::kUpstreamTimeout: return "upstream_timeout";
    case Reason::kUnsearchableReply: return "unsearchable_reply";
    case Reason::kUnfilterableReply: return "unfilterable_reply";
    case Reason::kClientClosed: return "client_closed";
  }
  std::unreachable();
}

}  // namespace sandboxctl::decide
