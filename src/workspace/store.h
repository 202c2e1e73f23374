#pragma once

/// The workspaces of a state directory. docs/workspace-store.md describes the files.
///
/// Store and Workspace are cheap to copy and safe to use from several threads. An error that means damage to the
/// store has the errnum EBADMSG.

#include <memory>

#include "base/clock.h"
#include "base/state.h"
#include "workspace/snapshot.h"

namespace sandboxctl::workspace {

struct Tenant;

inline constexpr const char* kDefaultTenant = "default";

/// A workspace's name is 1 to 128 letters, digits, ".", "_" and "-", and starts with neither "." nor "-".
Result<> check_name(std::string_view name);

struct Holder {
  std::string run;  ///< A run's id, or a command such as "workspace rollback".
  int pid = 0;
};

/// While one is alive, gc of that tenant waits. So keep it only for the length of a save or a read.
using Pin = std::shared_ptr<const Fd>;

/// While own_folder() holds a file of this name, `rm` and `rollback` must be forced. A forced rollback removes it.
inline constexpr const char* kUnsavedMarker = "unsaved";

class Workspace {
 public:
  const std::string& name() const { return name_; }
  const std::string& tenant() const;

  /// The writer's lock, held until every copy of the descriptor is closed, in whichever process. If another has it,
  /// the error names the holder and has the errnum EWOULDBLOCK.
  Result<Fd> lock(const Holder& holder) const;
  /// For a process that was handed the lock.
  static Result<> rename_holder(int lock, const Holder& holder);
  std::optional<Holder> holder() const;

  /// A folder for what runs and projects keep beside the snapshots. It goes with the workspace, and is not forked.
  Result<Fd> own_folder() const;
  std::string own_path() const;

  Result<State> state() const;
  /// With its signature and its place checked. Its data is checked by restore() and verify().
  Result<Snapshot> snapshot(const Digest& id) const;
  Result<std::optional<Snapshot>> at(const std::string& ref) const;
  /// By a ref's name, or by an id or its first four or more digits.
  Result<Snapshot> find(const std::string& text) const;

  /// These two need the writer's lock. Each is atomic and durable. commit() signs a snapshot, points `ref` at it and
  /// applies `also`; the Saved or Writer that made the trees must still be alive, unless a ref already holds them.
  Result<Snapshot> commit(const Draft& draft, const std::string& ref, Update also = {}) const;
  Result<> update(const Update& update) const;

  /// For the store's own code.
  const std::shared_ptr<const Tenant>& place() const { return tenant_; }
  int folder() const { return folder_->get(); }
  std::string path() const;

 private:
  friend class Store;
  Workspace(std::shared_ptr<const Tenant> tenant, std::string name, Fd folder);

  std::shared_ptr<const Tenant> tenant_;
  std::string name_;
  std::shared_ptr<const Fd> folder_;
};

/// One tenant's workspaces. They share data with each other, and nothing with another tenant's.
class Store {
 public:
  /// Makes what is missing, and refuses a newer format. An empty `tenant` is kDefaultTenant. `clock` must outlive it.
  static Result<Store> open(const StateDirectory& state, const std::string& tenant, const Clock& clock);
  static Result<std::vector<std::string>> tenants(const StateDirectory& state);

  /// Sorted.
  Result<std::vector<std::string>> names() const;
  /// If there is none of that name, the errnum is ENOENT.
  Result<Workspace> find(const std::string& name) const;
  Result<Workspace> find_or_make(const std::string& name) const;

  /// For the store's own code.
  const std::shared_ptr<const Tenant>& place() const { return tenant_; }

 private:
  explicit Store(std::shared_ptr<const Tenant> tenant) : tenant_(std::move(tenant)) {}

  std::shared_ptr<const Tenant> tenant_;
};

}  // namespace sandboxctl::workspace
