#pragma once

#include "base/environment.h"
#include "broker/protocol.h"
#include "supervisor/control.h"
#include "supervisor/request.h"

namespace sandboxctl::supervisor {

/// Reads a run's policy file again, whole, and puts back what --credential added. Fails, naming the cause, if it
/// differs from the one that the run began with in more than a running sandbox can take, or if the sandbox could have
/// written it.
Result<policy::Policy> load_successor(const Request& request, const Environment& caller);

/// The supervisor's side of `policy reload`, one at a time.
class Reloader {
 public:
  /// Is told of a policy before it is put in force, and can refuse it.
  using Expect = std::function<Result<>(const policy::Policy& next)>;

  /// `request` and `caller` outlive it.
  Reloader(const Request& request, const Environment& caller, Expect expect)
      : request_(request), caller_(caller), expect_(std::move(expect)) {}

  /// What to send to the broker; or nothing, if the operator has been told why not.
  std::optional<decide::Successor> begin(Reload reload, uint32_t user, ControlSocket::Reply reply);

  /// Passes on the broker's answer. Fails if none is due.
  Result<> conclude(const broker::ReloadDone& done);

 private:
  const Request& request_;
  const Environment& caller_;
  Expect expect_;
  ControlSocket::Reply waiting_;
  Reloaded answer_;
  std::string rules_path_;
  bool ignores_unseen_ = false;
};

}  // namespace sandboxctl::supervisor
