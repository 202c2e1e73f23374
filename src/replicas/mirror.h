#pragma once

#include "manager/peers.h"
#include "replicas/clerk.h"
#include "replicas/format.h"
#include "replicas/seal.h"

namespace sandboxctl::replicas {

/// The records as they were at one moment. Each map but `versions` is by id.
struct View {
  std::map<std::string, manager::KeyRecord> keys;
  std::map<std::string, std::string> key_ids;  ///< By the key's hash.
  std::map<std::string, manager::SharedSandbox> sandboxes;
  std::map<std::string, ReplicaRecord> replicas;
  std::map<std::string, std::string> versions;  ///< By the record's name.

  /// A record that cannot be opened is as if it were not there.
  Result<> put(const Seal& seal, const clerk::Stored& stored);
  void remove(const std::string& name);
};

/// Keeps a View up to date with a watch, so that no read waits for the cluster.
class Mirror {
 public:
  /// `seal` outlives it. An empty `kind` is every one.
  Mirror(Clerk::Parts parts, const Seal& seal, std::string_view kind) : parts_(parts), seal_(seal), kind_(kind) {}

  /// Runs the poller until the view is whole. Fails if a record is in another format, or from another volume.
  Result<> load();

  /// Starts again if the watch has failed, or has brought nothing for so long. Meanwhile the view stays as it was.
  void tend(Uptime patience);

  const View& view() const { return view_; }

 private:
  void follow();
  void hear(Result<clerk::Answer> answer);

  Clerk::Parts parts_;
  const Seal& seal_;
  std::string kind_;
  Clerk clerk_{parts_};
  View view_;
  std::optional<View> next_;  ///< While the records are being listed.
  std::optional<Error> fault_of_load_;
  bool is_loaded_ = false;
  Uptime next_try_{};
};

}  // namespace sandboxctl::replicas
