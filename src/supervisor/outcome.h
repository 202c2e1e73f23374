#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decide/denial.h"

namespace sandboxctl::supervisor {

/// The exit statuses that are sandboxctl's own.
inline constexpr int kStatusSaveFailed = 123;
inline constexpr int kStatusWallTime = 124;
inline constexpr int kStatusSetUpFailed = 125;
inline constexpr int kStatusRefused = 126;
inline constexpr int kStatusNotFound = 127;

/// What became of the workspace.
enum class Save { kNotKept, kUnchanged, kSaved, kPending, kRefused, kFailed };

/// How a run ended, once it had an audit log.
struct Outcome {
  int status = kStatusSetUpFailed;
  std::vector<Error> errors;        ///< Why the command did not start or was ended by us, or its log is incomplete.
  std::vector<std::string> limits;  ///< Those that were hit, by their last names: "memory_mb".
  std::vector<std::string> notes;   ///< What else the operator should know.
  decide::Summary denials;
  std::string run;  ///< The run's id.
  Save save = Save::kNotKept;
  std::string workspace;  ///< Its name, if it is kept.
};

}  // namespace sandboxctl::supervisor
