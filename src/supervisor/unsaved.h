#pragma once

/// The work of a run that did not get to save it. It becomes a snapshot under a ref of its own, and the head only when
/// the operator recovers it: a run that was cut off may have left its files half changed.
///
/// All of these need the writer's lock.

#include "supervisor/save_plan.h"

namespace sandboxctl::supervisor {

/// The ref of a run's last checkpoint, or of all its work once that has been rescued.
std::string unsaved_ref(std::string_view run);

/// Says that the folders hold work, and how to save it. It is synced.
Result<> mark_unsaved(const workspace::Workspace& kept, const SavePlan& plan);

/// The same for work that a power cut would take with it. It is not synced, so such a cut can leave it blank.
Result<> mark_unsaved_in_memory(const workspace::Workspace& kept, const SavePlan& plan);

Result<> clear_unsaved_mark(const workspace::Workspace& kept);

/// Stores the folders under the run's ref, if they have changed. Gives the bytes that the store grew by.
Result<uint64_t> checkpoint(const workspace::Workspace& kept, const SavePlan& plan, const KeptFolders& folders,
                            const workspace::SaveOptions& options);

/// Folders that a tier made on the disk go with their run. This moves them beside the snapshots, for rescue().
Result<> shelter(const StateDirectory& state, const workspace::Workspace& kept, const KeptFolders& folders);

/// If the mark is there: stores `folders`, or without them those beside the snapshots, and clears the mark.
Result<> rescue(const workspace::Workspace& kept, KeptFolders folders = {}, const workspace::Progress& progress = {});

/// A run in place has written on the host whatever becomes of its workspace, so call this before its mark is thrown
/// away. It gives the workspace every label that such a run could have acquired.
Result<> keep_labels_of_work_in_place(const workspace::Workspace& kept);

/// The refs of unsaved work, sorted.
std::vector<std::string> unsaved_refs(const workspace::State& state);

/// Takes the writer's lock. A keeper that holds it is given time to finish.
Result<Fd> lock_workspace(const workspace::Workspace& kept, const std::string& holder);

/// What a keeper calls itself in the lock starts so.
inline constexpr std::string_view kKeeperHolder = "the keeper of ";

}  // namespace sandboxctl::supervisor
