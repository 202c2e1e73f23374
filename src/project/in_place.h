#pragma once

/// A project that a sandbox works on directly. What the host would act on later is protected if it exists, since a
/// mount can cover only that; a placeholder would be a stray file. All else of the kind is found afterwards.

#include <memory>

#include "project/review.h"

namespace sandboxctl::project {

/// Each costs a mount, and so does each folder above it.
inline constexpr size_t kMaxProtected = 200;

class InPlace {
 public:
  /// Looks at the whole folder. `own_files` are as in a Record.
  static Result<std::unique_ptr<const InPlace>> watch(const std::string& folder, std::vector<std::string> own_files,
                                                      const Environment& caller);

  /// What has been made, changed or removed since, and would be held back by an apply.
  Result<std::vector<Held>> planted_since() const;

  std::vector<std::string> read_only;  ///< Files and folders, from the project's top.
  std::vector<std::string> pinned;     ///< Links.

 private:
  HostProject project_;
  Side before_;
  Surroundings around_;
  std::vector<std::string> own_files_;
};

}  // namespace sandboxctl::project
