#pragma once

/// All that the server remembers, behind one interface. It is used from one thread.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/sandboxes.h"
#include "base/state.h"

namespace sandboxctl::manager {

struct KeyRecord {
  std::string id;    ///< Not a secret.
  std::string hash;  ///< SHA-256 of the key, in hex. Keys are random, so a slow hash would add nothing.
  std::string tenant;
  api::Role role = api::Role::kAgent;
  std::string name;
  api::Moment created{};
  std::optional<api::Moment> revoked;
};

/// A change to one of these three records is a new version in sqlite_storage.cc, and in replicas/format.h.
struct SandboxRecord {
  api::SandboxInfo info;
  std::string tenant;
  std::vector<api::Pair> variables;
  std::string token_seed;            ///< The tokens follow from this and a secret that is not in the storage.
  std::vector<std::string> holders;  ///< The ids of the keys that were given the present tokens.
  std::vector<std::string> drivers;  ///< Of all that were ever given any. None of them may approve its requests.
  bool owns_workspace = false;       ///< The workspace was made for a pause, and goes when the sandbox is killed.
  bool expires_paused = false;       ///< The server paused it unasked, so its timeout still holds.
};

/// Whose an audit log is. It stays when the sandbox has gone.
struct RunRecord {
  std::string run;
  std::string sandbox;
  std::string tenant;
  std::string template_name;
  api::Moment started{};
  std::vector<std::string> drivers;  ///< As in SandboxRecord.
};

inline RunRecord latest_run_of(const SandboxRecord& sandbox) {
  const api::SandboxInfo& info = sandbox.info;
  return {info.run, info.id, sandbox.tenant, info.template_name, info.started, sandbox.drivers};
}

class Storage {
 public:
  /// What a write must survive. The first costs no wait for the disk.
  enum class Survives { kCrash, kPowerCut };

  virtual ~Storage() = default;

  virtual Result<> add_key(const KeyRecord& key) = 0;
  virtual Result<> revoke_key(const std::string& id, api::Moment when) = 0;
  /// These three see what other processes have written, and give revoked keys too.
  virtual Result<std::optional<KeyRecord>> key_with_hash(const std::string& hash) = 0;
  virtual Result<std::optional<KeyRecord>> key_with_id(const std::string& id) = 0;
  virtual Result<std::vector<KeyRecord>> keys() = 0;  ///< Oldest first.

  /// Adds or replaces it, and with it the RunRecord of its latest run.
  virtual Result<> put_sandbox(const SandboxRecord& sandbox, Survives survives) = 0;
  virtual Result<> remove_sandbox(const std::string& id) = 0;
  /// Those that an earlier server left to this one. A replica starts with none: see Peers::abandoned().
  virtual Result<std::vector<SandboxRecord>> sandboxes() = 0;

  virtual Result<std::optional<RunRecord>> find_run(const std::string& run) = 0;
  /// Newest first. An empty `sandbox` is any.
  virtual Result<std::vector<RunRecord>> runs(const std::string& tenant, const std::string& sandbox, size_t most) = 0;
  /// Of every tenant, in the order of their ids, from the first past `after`.
  virtual Result<std::vector<std::string>> run_ids(const std::string& after, size_t most) = 0;
  virtual Result<> remove_run(const std::string& run) = 0;
};

/// The state directory's folder for the server.
inline constexpr const char* kServerFolder = "server";

/// The SQLite database in that folder, which is made if it is missing. One in a newer format is refused.
Result<std::unique_ptr<Storage>> open_sqlite_storage(const StateDirectory& state);

}  // namespace sandboxctl::manager
