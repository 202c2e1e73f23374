#pragma once

/// Writing a workspace's changes back to its project, and taking them back. Both need the workspace's lock and a
/// settled journal.

#include "project/review.h"

namespace sandboxctl::project {

/// Paths are from the project's top, or absolute.
struct ApplyRequest {
  std::vector<std::string> only;       ///< These files and folders, and not all changes. This names each.
  std::vector<std::string> allowed;    ///< Names these, besides the other changes.
  std::vector<std::string> overwrite;  ///< Written although the host has changed them. This does not name them.
  bool skip_conflicts = false;         ///< Otherwise one conflict stops all.
  bool dry_run = false;
};

struct ApplyReport {
  std::string project;
  std::vector<Change> files;  ///< What is written, or would be, outside repositories.
  std::vector<Change> git;    ///< Refs, and whatever was named, in repositories.
  size_t objects = 0;
  std::vector<Held> held;
  std::vector<Change> conflicts;
  bool refused = false;  ///< Because of the conflicts.
};

Result<ApplyReport> apply(const workspace::Workspace& kept, const ApplyRequest& request, const Environment& caller);

/// Takes back the latest apply that has not been undone. Its changes are then the workspace's again.
Result<ApplyReport> undo(const workspace::Workspace& kept, const ApplyRequest& request);

/// `typed` as paths from the top of the project at `folder`.
Result<Paths> project_paths(const std::vector<std::string>& typed, const std::string& folder);

/// Whether `path` is one of `paths`, or lies below one.
bool is_covered(std::string_view path, const Paths& paths);

}  // namespace sandboxctl::project
