#pragma once

#include <string>

#include "base/process.h"

namespace sandboxctl::tiers {

/// A mount of one sandbox that others can be given too, even if it is a tmpfs that exists nowhere else.
class LentFolder {
 public:
  /// Call it before any workload runs: `path`, in the root of `init`, is looked up now and never again.
  static Result<LentFolder> of(const Process& init, const std::string& path);

  /// A detached copy of the mount, without those below it. Safe on any thread.
  Result<Fd> copy() const;

 private:
  LentFolder() = default;

  Fd users_;
  Fd mounts_;
  Fd folder_;
};

}  // namespace sandboxctl::tiers
