#pragma once

#include <set>

#include "replicas/mirror.h"
#include "replicas/run_files.h"

namespace sandboxctl::replicas {

/// The storage of a replica. Keys and sandboxes are read from a Mirror, and written to the cluster while the caller
/// waits. A sandbox is written only while its record names this replica as the keeper.
class Records final : public manager::Storage {
 public:
  /// How long a change may wait now, or why none may be made.
  using Patience = std::function<Result<Uptime>()>;

  /// `self` is the replica's name. With none, only keys are loaded.
  static Result<std::unique_ptr<Records>> open(Clerk::Parts parts, const StateDirectory& state,
                                               const audit::KeyedHash& shared_key, std::string self, Patience patience);

  const Seal& seal() const { return seal_; }
  const View& view() const { return mirror_.view(); }

  /// Keeps the mirror going, and tries removals again. `patience` is how long the mirror may be silent.
  void tend(Uptime patience);

  /// As in manager::Peers.
  Result<> claim(const std::string& id);
  Result<> release(const manager::SandboxRecord& sandbox);
  bool holds(const std::string& id) const { return held_.contains(id); }
  bool holds_any() const { return !held_.empty(); }

  /// Whether another replica was found to have taken a sandbox from this one.
  bool was_ousted() const { return was_ousted_; }

  Result<> add_key(const manager::KeyRecord& key) override;
  Result<> revoke_key(const std::string& id, api::Moment when) override;
  Result<std::optional<manager::KeyRecord>> key_with_hash(const std::string& hash) override;
  Result<std::optional<manager::KeyRecord>> key_with_id(const std::string& id) override;
  Result<std::vector<manager::KeyRecord>> keys() override;

  Result<> put_sandbox(const manager::SandboxRecord& sandbox, Survives survives) override;
  Result<> remove_sandbox(const std::string& id) override;
  Result<std::vector<manager::SandboxRecord>> sandboxes() override { return {}; }

  Result<std::optional<manager::RunRecord>> find_run(const std::string& run) override { return runs_->find(run); }
  Result<std::vector<manager::RunRecord>> runs(const std::string& tenant, const std::string& sandbox,
                                               size_t most) override {
    return runs_->of(tenant, sandbox, most);
  }
  Result<std::vector<std::string>> run_ids(const std::string& after, size_t most) override {
    return runs_->ids(after, most);
  }
  Result<> remove_run(const std::string& run) override { return runs_->remove(run); }

 private:
  Records(Clerk::Parts parts, const audit::KeyedHash& shared_key, std::string self, Patience patience);

  Result<clerk::Answer> call(const clerk::Order& order);
  Result<> write(const manager::SharedSandbox& sandbox);
  Result<> change_held(const std::string& id, const std::function<clerk::Order(std::string version)>& order_at);

  const Clock& clock_;
  std::string self_;
  Patience patience_;
  Seal seal_;
  Mirror mirror_;
  Clerk scribe_;
  std::optional<RunFiles> runs_;
  std::map<std::string, std::string> held_;  ///< The version of each, or "" after a change whose outcome is not known.
  std::set<std::string> to_remove_;
  Uptime next_removal_{};
  bool was_ousted_ = false;
};

}  // namespace sandboxctl::replicas
