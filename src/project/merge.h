#pragma once

/// Three-way merging, file by file. One side's changes since a common base are brought to the other side, the target.

#include "project/repositories.h"

namespace sandboxctl::project {

struct Merge {
  std::vector<Change> steps;    ///< To the target's files, in the order of their paths, with the folders they need.
  std::vector<Change> taken;    ///< The same by meaning (git_state.h). `before` is what the target has.
  std::vector<Change> settled;  ///< Those of the changes that are taken, or that the target has already.
  std::vector<Change> passed;   ///< Those to git's notes that the target has changed as well.
  std::vector<Change> conflicts;
};

struct MergeOptions {
  Paths overwrite;              ///< Where the change wins over the target's own.
  bool remove_objects = false;  ///< Otherwise a git object stays, since the target's own commits may need it.
};

/// `changes` and `meaning`, the target's listing, are both by_meaning(). A folder that the target still has a use for
/// is not removed, and that is no conflict.
Result<Merge> merge(const std::vector<Change>& changes, const Side& target, const Listing& meaning,
                    const Repositories& repositories, const MergeOptions& options);

}  // namespace sandboxctl::project
