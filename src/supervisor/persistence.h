#pragma once

#include <mutex>

#include "supervisor/checkpoint_pace.h"
#include "supervisor/checkpoints.h"
#include "supervisor/files.h"
#include "supervisor/keeper.h"
#include "supervisor/outcome.h"
#include "supervisor/plain_folder.h"
#include "supervisor/request.h"
#include "supervisor/restore_checks.h"
#include "workspace/restore.h"

namespace sandboxctl::supervisor {

/// The name under which the run's workspace is kept, or nothing if it is not.
Result<std::optional<std::string>> workspace_name_for(const Request& request);

/// A run's workspace, from the lock to the save. The methods are in the order in which a run calls them. Where the
/// workspace is not kept they do next to nothing.
class Persistence {
 public:
  /// All three outlive it.
  Persistence(const Request& request, const StateDirectory& state, const Clock& clock)
      : request_(request), policy_(request.policy), state_(state), clock_(clock) {}

  /// Takes the writer's lock, and rescues what a killed run left. Refuses a second writer, and a pending save.
  Result<> claim(const std::string& run);

  /// Under root: the id that the sandbox must run as, if the workspace has one.
  std::optional<uint32_t> folder_owner() const { return plain_ ? plain_->owner : std::nullopt; }

  /// Admits the restore, on record, and has `spec` carry it out at the launch. `view` outlives the launch.
  Result<decide::KeptWorkspace> admit(tiers::Spec& spec, const FileView& view, const OwnFiles& own,
                                      std::optional<uint32_t> sandbox_id, audit::RunLog& log);

  /// Just before the command starts. From here on the work survives this process. `sandbox` outlives this object.
  Result<> guard(tiers::Sandbox& sandbox);

  /// Empty if the workspace is not kept.
  std::string name() const { return kept_ ? kept_->name() : ""; }

  /// After the launch: the workspace's files, as the host reaches them.
  int folder() const { return folders_.workspace.get(); }

  /// Has a workspace that is not kept be saved after all, under a new name.
  Result<> keep_as(const std::string& name);

  /// Before a reloaded policy is put in force, since it may confer other labels.
  Result<> expect(const policy::Policy& next);

  /// When the command has ended, before the sandbox is killed.
  Result<> fetch(Outcome& outcome);

  /// Once the sandbox is dead and the broker has gone. `account` is the broker's, if the run ended in order.
  void save(const Result<>& fetched, const decide::Summary* account, audit::RunLog& log, Outcome& outcome);

 private:
  Result<> lock(const std::string& name);
  Result<> fill(channel::OwnFolder which, Fd folder, const FileView& view, std::optional<uint32_t> sandbox_id);
  Result<> restore(const workspace::Entry& root, int folder, workspace::RestoreOptions options);
  Result<> protect();
  Result<> start_checkpoints();
  Result<> take_checkpoint(const std::atomic<bool>& stopping);
  void record_restore(audit::Writer& log) const;
  Result<Save> try_save(const decide::Summary* account, audit::Writer& log, Outcome& outcome);
  Error leave_for_recovery(const Error& cause);
  workspace::Progress progress(std::string doing) const;
  void tell(std::string_view line) const;

  const Request& request_;
  const policy::Policy& policy_;
  const StateDirectory& state_;
  const Clock& clock_;

  std::mutex mutex_;  // Over kept_, plan_ and cache_, while checkpoints are taken.
  std::optional<workspace::Workspace> kept_;
  Fd lock_;
  std::optional<PlainFolder> plain_;
  SavePlan plan_;
  AdmittedRestore admitted_;
  std::optional<Error> restore_error_ = Error{"the launch failed first"};
  uint64_t withheld_ = 0;
  int64_t copied_until_ = 0;
  bool has_rules_ = policy_.rules.has_value();
  bool is_marked_ = false;
  KeptFolders folders_;
  workspace::StatCache cache_;
  workspace::StatCache home_cache_;
  std::atomic<tiers::Sandbox*> sandbox_ = nullptr;  // Set once the command may have run.
  std::unique_ptr<Keeper> keeper_;
  CheckpointPace pace_{policy_.sandbox.workspace.max_bytes.value_or(uint64_t{1} << 30)};
  Checkpoints checkpoints_;
};

}  // namespace sandboxctl::supervisor
