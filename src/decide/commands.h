#pragma once

#include <optional>
#include <span>
#include <string>

#include "decide/denial.h"
#include "policy/policy.h"

namespace sandboxctl::decide {

/// A program that the kernel has loaded and that has not run yet. The texts may be any bytes.
struct Exec {
  std::string_view program;                ///< With no link in its path. For a script, the interpreter.
  std::span<const std::string> arguments;  ///< Starting with the name that it was given.
  bool arguments_cut = false;              ///< There are more, or they could not be read.
  std::span<const uint32_t> listed_as;     ///< Positions in Execution::commands.
  bool runs_script_for_env = false;        ///< It is the `env` of `#!/usr/bin/env`. What that starts is judged next.
  bool is_operators = false;               ///< The operator's own command, after `env`.
  bool verified = true;                    ///< If not, `program` is only what the caller asked for, and may change.
  std::optional<uint32_t> typed_by;        ///< For `sandboxctl exec`: the user, and `program` is as typed.
};

struct CommandMatch {
  std::string_view rule;  ///< Into the Execution.
  bool needs_approval = false;
};

/// What the section `execution` says of it. It is pure: it records nothing.
Decision<CommandMatch> judge_command(const policy::Execution& execution, const Exec& exec);

}  // namespace sandboxctl::decide
