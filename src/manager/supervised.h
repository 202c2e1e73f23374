#pragma once

#include <functional>
#include <memory>

#include "base/link.h"
#include "base/poller.h"
#include "base/process.h"
#include "manager/hosted.h"
#include "manager/options.h"
#include "manager/templates.h"
#include "manager/turn.h"

namespace sandboxctl::manager {

/// What every supervisor is started with. The references outlive them all.
struct Launcher {
  const Options& options;
  const Environment& environment;
  Poller& poller;
  Turn& turn;     ///< For the news of all supervisors. Whoever runs the poller starts it again before each dispatch.
  int lock = -1;  ///< See hosted::kLockFd.
  uint64_t open_files = 0;
  std::string replica;  ///< This one's name, if it is one.

  /// The server's tier, unless the template's is stronger.
  policy::Tier tier_for(const Template& chosen) const;

  /// The operator's, with what marks a pod as this replica's and this tenant's.
  Environment environment_for(const std::string& tenant) const;

  /// With a fresh workspace and no narrowing.
  hosted::Launch plan(const std::string& tenant, const Template& chosen) const;
};

/// The manager's end of one supervisor. No call waits for it. Destroying this kills it, and so its sandbox.
class Supervised {
 public:
  /// Called from the poller, where set.
  struct Handlers {
    std::function<void()> on_built;
    std::function<void()> on_serving;
    std::function<void(const Error&)> on_not_paused;
    /// The process has ended. It may destroy the Supervised.
    std::function<void(const hosted::Over&)> on_over;
  };

  static Result<std::unique_ptr<Supervised>> start(const Launcher& launcher, hosted::Launch launch);
  Supervised(const Supervised&) = delete;
  Supervised& operator=(const Supervised&) = delete;
  ~Supervised();

  void set_handlers(Handlers handlers) { handlers_ = std::move(handlers); }
  void tell(const hosted::ToHost& message, Fd descriptor = {});
  /// Whether it has left messages unread.
  bool is_behind() const { return link_.queued_bytes() > 0; }
  void kill() const;

  pid_t pid() const { return process_.pid(); }
  /// These two are empty until the sandbox is built.
  const std::string& run() const { return run_; }
  const std::shared_ptr<const Fd>& workspace_folder() const { return workspace_folder_; }

 private:
  Supervised(Poller& poller, Process process, Fd link)
      : poller_(poller), process_(std::move(process)), link_(std::move(link), hosted::kMaxFrame) {}

  void flush();
  void hear();
  void conclude();

  Poller& poller_;
  Process process_;
  Link link_;
  bool awaits_room_ = false;
  Handlers handlers_;
  std::string run_;
  std::shared_ptr<const Fd> workspace_folder_;
  std::optional<hosted::Over> over_;
};

}  // namespace sandboxctl::manager
