#pragma once

/// A held-back file can also travel in a commit, and then the host's next `git stash` or checkout would write it.
/// Objects are not read here: the index stands for what is committed.

#include "project/repositories.h"

namespace sandboxctl::project {

struct Staged {
  std::string path;         ///< From the project's top. Empty if the index cannot be read.
  bool is_as_file = false;  ///< It is just what the workspace has at that path.
};

struct StagedSides {
  const Side& host;
  const Side& base;
  const Side& sandbox;
};

/// The entries that are new in the repository's index since the base, differ from the host's files, and that
/// `is_held` picks.
Result<std::vector<Staged>> held_in_index(const std::string& repository, const StagedSides& sides,
                                          const std::function<bool(const Change&)>& is_held);

}  // namespace sandboxctl::project
