#pragma once

/// Every attribute's key. docs/audit.md says which records have which.

#include <string_view>

namespace sandboxctl::audit::attr {

// The resource.
inline constexpr std::string_view kService = "service.name";
inline constexpr std::string_view kName = "sandbox.name";
inline constexpr std::string_view kTier = "sandbox.tier";
inline constexpr std::string_view kTenant = "sandbox.tenant";
inline constexpr std::string_view kAgent = "sandbox.agent";
inline constexpr std::string_view kWorkflow = "sandbox.workflow";
inline constexpr std::string_view kPolicyHash = "sandbox.policy.hash";

// The start, limits and the end.
inline constexpr std::string_view kPolicyFile = "sandbox.policy.file";
inline constexpr std::string_view kUnenforced = "sandbox.unenforced";
inline constexpr std::string_view kUnseen = "sandbox.unseen_history";
inline constexpr std::string_view kTierWarning = "sandbox.tier.warning";
inline constexpr std::string_view kPorts = "sandbox.forwarded_ports";
inline constexpr std::string_view kUser = "process.user.id";
inline constexpr std::string_view kLimit = "sandbox.limit";
inline constexpr std::string_view kLimitValue = "sandbox.limit.value";
inline constexpr std::string_view kLimitDollars = "sandbox.limit.usd";
inline constexpr std::string_view kLimitsHit = "sandbox.limits_hit";
inline constexpr std::string_view kOutcome = "sandbox.outcome";
inline constexpr std::string_view kExitStatus = "sandbox.exit_status";
inline constexpr std::string_view kDroppedBytes = "sandbox.dropped_bytes";

// Decisions.
inline constexpr std::string_view kAction = "sandbox.action";
inline constexpr std::string_view kPrincipal = "sandbox.principal";
inline constexpr std::string_view kVerdict = "sandbox.verdict";
inline constexpr std::string_view kReason = "sandbox.reason";
inline constexpr std::string_view kRule = "sandbox.rule";
inline constexpr std::string_view kRequestHash = "sandbox.request.hash";
inline constexpr std::string_view kCapability = "sandbox.capability";
inline constexpr std::string_view kLeaseSeconds = "sandbox.lease.seconds";
inline constexpr std::string_view kProgram = "process.executable.path";
inline constexpr std::string_view kArgumentCount = "process.args_count";
inline constexpr std::string_view kUnverified = "sandbox.unverified";
inline constexpr std::string_view kFile = "file.path";
inline constexpr std::string_view kLabel = "sandbox.label";
inline constexpr std::string_view kQuestionName = "dns.question.name";
inline constexpr std::string_view kQuestionType = "dns.question.type";
inline constexpr std::string_view kScheme = "url.scheme";
inline constexpr std::string_view kHost = "server.address";
inline constexpr std::string_view kPort = "server.port";
inline constexpr std::string_view kMethod = "http.request.method";
inline constexpr std::string_view kPath = "url.path";
inline constexpr std::string_view kPeer = "network.peer.address";
inline constexpr std::string_view kProxy = "sandbox.proxy";
inline constexpr std::string_view kTransport = "network.transport";
inline constexpr std::string_view kProtocol = "network.protocol.name";
inline constexpr std::string_view kRef = "vcs.ref.head.name";
inline constexpr std::string_view kApprovalId = "sandbox.approval.id";
inline constexpr std::string_view kApprovalKinds = "sandbox.approval.kinds";
inline constexpr std::string_view kApprover = "sandbox.approval.by";
inline constexpr std::string_view kMcpServer = "sandbox.mcp.server";
inline constexpr std::string_view kMcpMethod = "mcp.method.name";
inline constexpr std::string_view kTool = "gen_ai.tool.name";
inline constexpr std::string_view kToolArguments = "sandbox.mcp.argument_names";

// Saves and restores.
inline constexpr std::string_view kWorkspace = "sandbox.workspace.name";
inline constexpr std::string_view kSnapshot = "sandbox.workspace.snapshot";
inline constexpr std::string_view kLabels = "sandbox.labels";
inline constexpr std::string_view kChecks = "sandbox.restore.checks";
inline constexpr std::string_view kDependencies = "sandbox.restore.dependencies";
inline constexpr std::string_view kAdvisories = "sandbox.restore.advisories";
inline constexpr std::string_view kFilesChanged = "sandbox.workspace.files_changed";
inline constexpr std::string_view kFilesLeftOut = "sandbox.workspace.files_left_out";

// Effects.
inline constexpr std::string_view kMcpOutcome = "sandbox.mcp.outcome";
inline constexpr std::string_view kResultHash = "sandbox.result.hash";
inline constexpr std::string_view kStatus = "http.response.status_code";
inline constexpr std::string_view kBytesSent = "sandbox.bytes_sent";
inline constexpr std::string_view kBytesReceived = "sandbox.bytes_received";
inline constexpr std::string_view kMicroseconds = "sandbox.duration_us";
inline constexpr std::string_view kModel = "gen_ai.request.model";
inline constexpr std::string_view kInputTokens = "gen_ai.usage.input_tokens";
inline constexpr std::string_view kOutputTokens = "gen_ai.usage.output_tokens";
inline constexpr std::string_view kCacheReadTokens = "gen_ai.usage.cache_read.input_tokens";
inline constexpr std::string_view kCacheWriteTokens = "gen_ai.usage.cache_creation.input_tokens";
inline constexpr std::string_view kUsageBasis = "sandbox.usage.basis";
inline constexpr std::string_view kCost = "sandbox.cost_usd";
inline constexpr std::string_view kExitCode = "process.exit.code";
inline constexpr std::string_view kSignal = "sandbox.signal";
inline constexpr std::string_view kErrorType = "error.type";
inline constexpr std::string_view kErrorMessage = "error.message";

// The chain.
inline constexpr std::string_view kSequence = "sandbox.chain.sequence";
inline constexpr std::string_view kHash = "sandbox.chain.hash";
inline constexpr std::string_view kSignedSequence = "sandbox.checkpoint.sequence";
inline constexpr std::string_view kSignedHash = "sandbox.checkpoint.hash";
inline constexpr std::string_view kKey = "sandbox.signature.key";
inline constexpr std::string_view kSignature = "sandbox.signature.value";

}  // namespace sandboxctl::audit::attr
