#pragma once

#include <list>

#include "channel/read_watch.h"
#include "decide/decider.h"
#include "http/loop.h"

namespace sandboxctl::broker {

/// Brings what the workload runs and reads, as init reports it, before the decision point.
class Conduct {
 public:
  using TellInit = std::function<Result<>(const channel::ToInit&)>;

  /// `loop` and `decider` outlive it.
  Conduct(http::Loop& loop, decide::Decider& decider, TellInit tell_init,
          std::function<void(const Result<>&)> stop_on_error);
  Conduct(const Conduct&) = delete;
  Conduct& operator=(const Conduct&) = delete;

  Result<> on_exec(const channel::ExecRequested& request);
  /// Puts a command that the operator typed on record. If that cannot be done, the command must not start.
  Result<> admit(const channel::StartTask& task);
  Result<> on_watch(channel::LabelWatched watched, Fd queue);
  void on_read(const channel::LabelRead& read);

  /// Takes in every read that has happened.
  void poll_reads();

  /// Init has said that nothing runs any more. The sandbox's mounts will now go, which loses no event.
  void note_ended();

  /// Takes in the last reads, for a sandbox in which nothing runs any more.
  void stop_watching();

  Result<> tell_init(const channel::ToInit& message) { return tell_init_(message); }

 private:
  struct Watch {
    channel::ReadWatch reads;
    http::Loop::Watch readable;
  };

  struct Asking {
    channel::ExecRequested request;
    std::unique_ptr<decide::Consent> consent;
  };

  Result<> judge_exec(const channel::ExecRequested& request, const decide::Consent* consent);

  http::Loop& loop_;
  decide::Decider& decider_;
  TellInit tell_init_;
  std::function<void(const Result<>&)> stop_on_error_;
  std::list<Watch> watches_;
  std::list<Asking> asking_;
  bool has_ended_ = false;
};

}  // namespace sandboxctl::broker
