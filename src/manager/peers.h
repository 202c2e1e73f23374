#pragma once

#include <functional>
#include <map>

#include "audit/digest.h"
#include "base/clock.h"
#include "base/poller.h"
#include "manager/listening.h"
#include "manager/storage.h"

namespace sandboxctl::manager {

/// The code of a 503 for a sandbox whose keeper changed while a request was looking for it.
inline constexpr const char* kSandboxMoving = "sandbox_moving";

struct SharedSandbox {
  SandboxRecord record;
  std::string keeper;  ///< The one replica that may change it. A paused sandbox has none, between requests.
};

/// One replica's place among the others, for the manager's thread. Destroying it gives up the lease.
///
/// What it shows of the records lags a little behind them, even behind this replica's own changes. A change is made
/// only if the record is as it was shown, and waits for the cluster for a few seconds at most.
class Peers {
 public:
  virtual ~Peers() = default;

  /// Never the same for two processes.
  virtual const std::string& name() const = 0;

  /// Its put_sandbox() and remove_sandbox() are for sandboxes that are new, or that this replica has claimed.
  virtual Storage& storage() = 0;

  /// Every replica's, by id.
  virtual const std::map<std::string, SharedSandbox>& sandboxes() const = 0;

  /// Calls `then`, later, once all that was recorded before now is shown. It holds `bytes` meanwhile. A 429 if too
  /// many wait, or they hold too much.
  virtual api::Outcome<> when_current(size_t bytes, std::function<void()> then) = 0;

  /// Makes this replica the keeper of one that has none, or is abandoned. EEXIST if it has changed or gone.
  virtual Result<> claim(const std::string& id) = 0;
  /// Records it, with no keeper.
  virtual Result<> release(const SandboxRecord& sandbox) = 0;
  /// The ids of those whose keeper has lost its lease, and so has ended them.
  virtual std::vector<std::string> abandoned() const = 0;

  /// A connection to another replica's front, for ours. It closes if that cannot be reached.
  virtual api::Outcome<Fd> reach(const std::string& replica) = 0;
  /// The connections that other replicas have made, for our front.
  virtual std::vector<Fd> take_arrivals() = 0;

  /// Renews the lease, and looks for replicas that have died. Call it several times a second.
  virtual void keep_time() = 0;
  /// Once this fails it always does, and nothing more is recorded. Every sandbox must then end by fence_deadline().
  virtual Result<> check_lease() = 0;
  virtual Uptime fence_deadline() const = 0;
};

/// All outlive the Peers.
struct Joining {
  const Options& options;
  const Listening& listening;
  const StateDirectory& state;
  const Environment& caller;
  const Clock& clock;
  Poller& poller;
  const audit::KeyedHash& shared_key;  ///< The one from which tokens follow, too.
};

/// Returns once the replica has a lease, and has seen the records.
using Join = std::function<Result<std::unique_ptr<Peers>>(const Joining&)>;

}  // namespace sandboxctl::manager
