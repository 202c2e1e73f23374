#pragma once

/// Bringing the host's project into a workspace that may hold work which has not been applied.

#include "project/base.h"
#include "workspace/selection.h"

namespace sandboxctl::project {

struct Intake {
  std::optional<Record> record;       ///< Nothing for a run without a project, which only narrows the base to `saved`.
  workspace::Selection saved;         ///< What this run's saves keep. The base holds nothing else.
  std::optional<uint64_t> max_bytes;  ///< A larger project fails with the errnum EFBIG, and is not kept.
  std::string run;
  /// The files that this run depends on in a folder, as in a Record. A run without a project has them too.
  std::function<std::vector<std::string>(const std::string& folder)> own_files_within;
};

/// Merges what changed on the host since the base into the head, as a new head. Where both changed a file the
/// workspace's stays, and so does the base's, so that an apply still sees the conflict. Needs the lock. Gives notes.
Result<std::vector<std::string>> take_in(const workspace::Workspace& kept, const Intake& intake);

/// "a, b, c and 4 more".
std::string some_paths(const std::vector<std::string>& paths);

}  // namespace sandboxctl::project
