#pragma once

#include <string_view>

#include "audit/record.h"
#include "decide/commands.h"
#include "rules/value.h"

namespace sandboxctl::decide {

class Consent;
struct McpCall;

/// What a decision is about. All but `query` and `body` is logged.
struct Intent {
  audit::Action action;
  std::string_view scheme;
  std::string_view host;
  uint16_t port = 0;
  std::string_view method;  // For DNS, the type.
  std::string_view path;
  std::string_view query;
  std::string_view address;
  std::string_view capability;
  int64_t lease_seconds = 0;
  std::string_view protocol;
  std::string_view ref;
  std::string_view proxy;
  std::string_view transport;
  const Exec* exec = nullptr;  // Its arguments go into the keyed hash only.
  std::string_view file;
  std::string_view label;
  std::string_view workspace;
  std::string_view cause = "allowed_by_policy";
  const rules::Value* body = nullptr;
  const Consent* consent = nullptr;
  const McpCall* mcp = nullptr;  // Its arguments go into the keyed hash only.
};

}  // namespace sandboxctl::decide
