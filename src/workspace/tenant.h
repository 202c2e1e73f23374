#pragma once

/// One tenant's part of the store, for the store's own code.

#include <sys/file.h>

#include "audit/signature.h"
#include "workspace/store.h"

namespace sandboxctl::workspace {

inline constexpr const char* kStateFile = "state";
inline constexpr const char* kRecordsFolder = "snapshots";

struct Tenant {
  /// Waits for a gc that is under way.
  Result<Pin> pin() const;

  /// "sandboxctl workspace WORDS", with --tenant where it is needed.
  std::string command(std::string_view words) const;

  std::string name;
  std::string path;
  Fd folder;
  Fd packs;
  Fd workspaces;
  std::unique_ptr<audit::Signer> signer;
  const Clock* clock = nullptr;
};

/// An error with the errnum EBADMSG.
Failure damaged(std::string message);
bool is_damage(const Error& error);

/// Opens the folder `name` for reading. If it is missing it is made, durably.
Result<Fd> open_store_folder(int parent, const std::string& name);

/// Takes a flock on a descriptor of its own for `folder`.
Result<Fd> lock_folder(int folder, int operation);

/// A name for something unfinished. It starts with ".", so it is no workspace, pack or record, and gc removes it.
std::string draft_name();

/// Makes the workspace `name` appear whole, with the state that `fill` gives after writing records into the folder that
/// it is handed. If there is one already, the errnum is EEXIST.
Result<> make_workspace(const Tenant& tenant, const std::string& name,
                        const std::function<Result<State>(int folder)>& fill);

/// Reads, edits and replaces a workspace's state, while no one else does. With `repair`, one good copy is enough.
Result<> edit_state(const Workspace& workspace, bool repair, const std::function<Result<>(State&)>& edit);

/// Adds an event to the history, as done now by this process's user.
void add_event(const Tenant& tenant, State& state, Event event);

/// Carries out `update` on `state`.
Result<> apply_update(const Workspace& workspace, const Update& update, State& state);

/// Every snapshot that a ref or the history holds, oldest first, each once.
std::vector<Digest> held_snapshots(const State& state);

}  // namespace sandboxctl::workspace
