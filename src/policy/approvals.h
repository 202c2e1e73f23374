#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "policy/credentials.h"
#include "policy/origin.h"

namespace sandboxctl::policy {

/// Why a person is asked. One action can have several reasons.
enum class ApprovalKind {
  kNetworkExpansion,
  kPublish,
  kPersistentWrite,
  kRoute,    ///< `approval: required` on a route.
  kCommand,  ///< `approval: required` on a command.
  kTool,     ///< `approval: required` on an MCP tool.
  kMaxValue = kTool,
};

/// The name that users type, such as "network_expansion".
std::string_view to_string(ApprovalKind kind);

/// execution.require_approval_for, the section `approvals`, and the flags that go with them.
struct Approvals {
  std::optional<Origin> network_expansion;  ///< Where it is required, if it is.
  std::optional<Origin> publish;
  std::optional<Origin> persistent_write;
  uint64_t timeout_seconds = 120;
  std::optional<ServiceUrl> webhook;
  bool person_attached = false;     ///< --ask.
  std::vector<ApprovalKind> ahead;  ///< --approve.

  bool is_given_ahead(ApprovalKind kind) const;
  bool save_needs_approver() const { return persistent_write && !is_given_ahead(ApprovalKind::kPersistentWrite); }
};

}  // namespace sandboxctl::policy
