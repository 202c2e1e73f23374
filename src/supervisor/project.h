#pragma once

/// A run's part in --project. The project reaches the sandbox in two steps: what the policy saves goes through the
/// store, where it meets the work of earlier runs, and the rest is copied afresh.

#include "supervisor/files.h"
#include "workspace/selection.h"
#include "workspace/store.h"

namespace sandboxctl::supervisor {

/// Call it before the restore of any kept workspace, with its lock held, and with nothing pending or unsaved. It makes
/// a new head if the host's project has changed, or if `saved`, the selection of this run's saves, has. Every snapshot
/// that follows must carry on the head's `local.` facts. Without a project, now or before, it does nothing. Gives notes
/// for the operator.
Result<std::vector<std::string>> take_project_in(const workspace::Workspace& kept, const workspace::Selection& saved,
                                                 const FileView& view, const OwnFiles& own,
                                                 const policy::Workspace& settings, const std::string& run);

/// Call it after the restore, as the user who is to own the files. Copies what `saved` leaves out of `view.project`,
/// less what is denied.
Result<std::vector<std::string>> copy_unsaved_project(const FileView& view, const workspace::Selection& saved,
                                                      const policy::Workspace& settings, int folder);

/// A time that parts all changes to files so far from all later ones. It waits for a tick of the kernel's clock.
int64_t next_file_time();

/// Those of `own` that lie in `folder`, and the links in it that lead to them, as paths from its top.
std::vector<std::string> own_files_within(const std::string& folder, const OwnFiles& own);

/// For the end of a run whose save changed something: how to review and apply it.
std::string project_exit_note(const workspace::Workspace& kept);

}  // namespace sandboxctl::supervisor
