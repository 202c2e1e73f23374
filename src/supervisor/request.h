#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "policy/policy.h"
#include "policy/waivers.h"
#include "supervisor/ports.h"

namespace sandboxctl::supervisor {

/// One run, as the operator asked for it.
struct Request {
  policy::Policy policy;                      ///< With what the flags add.
  std::vector<std::string> credential_flags;  ///< As typed, to apply again at a reload.
  policy::Waivers waivers;
  std::vector<std::string> command;  ///< Never empty.
  std::optional<std::string> project;
  std::optional<std::string> audit_path;
  std::vector<ForwardedPort> ports;
  bool relay = false;                   ///< Pass no descriptor out of the sandbox, even where the tier could.
  std::array<int, 3> streams{0, 1, 2};  ///< The operator's input, output and errors. They never enter the sandbox.
  bool allow_emulation = false;
};

}  // namespace sandboxctl::supervisor
