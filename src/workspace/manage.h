#pragma once

/// What an operator does to a workspace. Each takes the writer's lock where it needs it, is atomic, and is added to the
/// workspace's history.

#include "workspace/store.h"

namespace sandboxctl::workspace {

/// In own_folder(): the folder that runs work in, and a HOME that waits to be stored.
inline constexpr const char* kWorkingFolder = "files";
inline constexpr const char* kWorkingHome = "home";
inline constexpr const char* kWorkingCache = "files.cache";

/// They can hold what no snapshot shows, such as extended attributes, so they go whenever a run's work is not taken.
/// Needs the writer's lock.
Result<> remove_working_folders(const Workspace& workspace);

/// Whether a run left work that it could not save: under a ref, or beside kUnsavedMarker.
bool has_unsaved_work(const Workspace& workspace);

/// What `rm` or `rollback` would throw away, as phrases such as "a pending snapshot". Empty if nothing.
std::vector<std::string> work_at_stake(const Workspace& workspace);

/// Makes the workspace `name` in the same tenant, with `from` as its head. It shares all data, and has the labels of
/// both the workspace and the snapshot. Gives its head.
Result<Snapshot> fork_workspace(const Workspace& source, const Snapshot& from, const std::string& name);

/// Makes `target` the head; by default, the snapshot before the head. It must be whole. Later snapshots and all labels
/// stay. It also mends a state file that has one good copy.
Result<Snapshot> roll_back(const Workspace& workspace, const std::optional<std::string>& target, bool force);

Result<> clear_label(const Workspace& workspace, const std::string& label);

/// Its data stays in the packs until gc.
Result<> remove_workspace(const Workspace& workspace, bool force);

/// What a fork or a bundle takes from a workspace.
struct Transfer {
  std::map<std::string, Snapshot> refs;
  Labels labels;
};

Result<Transfer> prepare_transfer(const Workspace& source, const Snapshot& head);

/// Takes out what is named with kLocalPrefix.
void drop_local_parts(Transfer& transfer);

/// Makes the workspace `name` of it, signed by this state directory. The data must be in the tenant's packs, and
/// pinned. Gives its head.
Result<Snapshot> receive_transfer(const Tenant& tenant, const std::string& name, Transfer transfer, Event event);

}  // namespace sandboxctl::workspace
