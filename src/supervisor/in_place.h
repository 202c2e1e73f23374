#pragma once

/// A run's part in --in-place: the project's folder is a writable grant at the workspace's path.

#include <memory>

#include "supervisor/files.h"

namespace sandboxctl::project {
class InPlace;
}

namespace sandboxctl::supervisor {

/// Adds that grant.
Result<> apply_in_place_flag(policy::Policy& policy, const std::string& project);

class InPlaceRun {
 public:
  /// Adds to `view` the protection of what the host would run later.
  Result<> protect(const policy::Policy& policy, const OwnFiles& own, const Environment& caller, FileView& view);

  /// Once nothing is left in the sandbox: lines that list what could not be protected and has changed.
  std::vector<std::string> notes_at_exit() const;

 private:
  std::shared_ptr<const project::InPlace> watch_;
};

}  // namespace sandboxctl::supervisor
