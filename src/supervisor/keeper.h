#pragma once

/// A tmpfs lives as long as someone holds a descriptor to it. The keeper is the second holder: a process that does
/// nothing unless the supervisor goes without saving, and then rescues the work and exits. It shares the writer's lock,
/// and holds no secret of the run's.

#include "base/process.h"
#include "supervisor/save_plan.h"

namespace sandboxctl::supervisor {

/// The keeper is sandboxctl itself, started under this name.
inline constexpr std::string_view kKeeperName = "sandboxctl-keeper";

class Keeper {
 public:
  static Result<std::unique_ptr<Keeper>> start(const StateDirectory& state, const workspace::Workspace& kept, int lock,
                                               const std::string& run, const KeptFolders& folders);

  /// Has the keeper go to work, and outlive this process if it must. A Keeper that is simply destroyed does nothing.
  void take_over();

  /// Has it end without doing anything. It has let go of the lock once the object is destroyed.
  void dismiss() const;

  pid_t pid() const { return process_.pid(); }

 private:
  Keeper(Fd lifeline, Process process) : lifeline_(std::move(lifeline)), process_(std::move(process)) {}

  Fd lifeline_;
  Process process_;  // Killed before the lifeline closes.
};

/// Whether the keeper goes on trying after this error, since the operator can mend its cause.
bool keeper_outwaits(const Error& error);

/// The keeper's whole life. `words` are its arguments.
Result<> keep(std::span<const std::string> words, const Environment& caller, const Clock& clock);

}  // namespace sandboxctl::supervisor
