#pragma once

/// From an intent to the `context.input` that rules see.

#include "decide/intent.h"
#include "rules/engine.h"
#include "rules/sandbox_schema.h"

namespace sandboxctl::decide {

rules::SandboxAction rule_action(audit::Action action);

struct RuleInput {
  rules::Value record;
  /// Query parameters that are left out of the record, because they are repeated or badly escaped. For an MCP
  /// call, "arguments" if those cannot be read.
  std::vector<std::string> doubtful;
};

/// Builds only the fields that `engine` mentions. A request without a body has an empty one.
RuleInput rule_input(const Intent& intent, const rules::Engine& engine);

}  // namespace sandboxctl::decide
