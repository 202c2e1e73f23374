#pragma once

#include "base/clock.h"
#include "base/environment.h"
#include "base/link.h"
#include "base/poller.h"
#include "base/process.h"
#include "clerk/protocol.h"

namespace sandboxctl::replicas {

/// For the first orders of a process, which may have to wait for an exec plugin.
inline constexpr std::chrono::seconds kStartPatience{90};

/// The manager's end of one sandboxctl-clerk, which is started when there is an order and none runs. All that it says
/// is taken as hostile. One order is under way at a time.
class Clerk {
 public:
  /// All outlive it.
  struct Parts {
    const Environment& caller;
    const Clock& clock;
    Poller& poller;
  };
  using Hear = std::function<void(Result<clerk::Answer>)>;

  explicit Clerk(Parts parts) : parts_(parts) {}
  Clerk(const Clerk&) = delete;
  Clerk& operator=(const Clerk&) = delete;
  ~Clerk() { dismiss(); }

  /// Waits for the answer. After a failure other than ENOENT and EEXIST, the order may or may not have been carried
  /// out.
  Result<clerk::Answer> call(const clerk::Order& order, Uptime patience);

  /// `hear` gets the answer, or for a Follow each one until a failure. It may be called at once, with a failure.
  void post(const clerk::Order& order, Hear hear);
  bool is_busy() const { return hear_ != nullptr; }

  /// Fails the order that is under way, if the clerk has said nothing for so long.
  void check_progress(Uptime patience);

  /// Kills it, and drops its answer.
  void dismiss();

 private:
  Result<> give(const clerk::Order& order);
  Result<clerk::Answer> judge(Result<clerk::Answer> answer);
  void receive();
  void deliver(Result<clerk::Answer> answer);

  Parts parts_;
  std::optional<Process> process_;
  std::optional<Link> link_;
  Hear hear_;
  bool follows_ = false;
  Uptime last_word_{};
};

/// The answer, if it is of the kind that the order calls for.
template <typename Wanted>
Result<Wanted> answer_as(Result<clerk::Answer> answer) {
  if (!answer) return Failure(answer.error());
  if (auto* wanted = std::get_if<Wanted>(&*answer)) return std::move(*wanted);
  return fail("sandboxctl-clerk sent a message that was not asked for");
}

}  // namespace sandboxctl::replicas
