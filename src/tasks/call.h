#pragma once

#include <array>

#include "tasks/client.h"
#include "tasks/excerpt.h"
#include "tasks/timer.h"

namespace sandboxctl::tasks {

/// A task on pipes, from its input to its outcome, in bounded time and memory. Destroying the object kills a task that
/// has not ended. The process must ignore SIGPIPE.
class Call {
 public:
  struct Options {
    std::string input;
    size_t most_bytes = 0;              ///< Kept of each of output and errors. The rest is read and counted.
    std::chrono::milliseconds timeout;  ///< Then the task's session is killed.
  };

  struct Outcome {
    Excerpt output;
    Excerpt errors;
    channel::TaskEnded ended;
    bool timed_out = false;
    bool is_whole = false;  ///< Both streams were read to their ends.
  };

  /// Called once, from the poller. It must not destroy the Call.
  using Done = std::function<void(const Outcome&)>;

  /// `client` and `poller` outlive it.
  static Result<std::unique_ptr<Call>> start(Client& client, Poller& poller, Work work, Options options, Done done);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  bool is_done() const { return !done_; }

  /// Whether something that the task left running can still write to it. While the Call lives, those bytes are read and
  /// dropped; after that, the writer gets SIGPIPE.
  bool has_writers() const { return outputs_[0] || outputs_[1]; }

 private:
  Call(Client& client, Poller& poller, Timer timer, Options options, Done done);

  Result<> take_stream(channel::StandardStream::Kind kind, Fd stream);
  void feed();
  void collect(size_t which);
  void close_stream(Fd& stream);
  void note_end(const channel::TaskEnded& ended);
  void on_timer();
  void finish();

  Client& client_;
  Poller& poller_;
  Timer timer_;
  Done done_;
  uint64_t task_ = 0;
  std::string input_bytes_;
  size_t fed_ = 0;
  Fd input_;
  std::array<Fd, 2> outputs_;
  Outcome outcome_;
  bool ended_ = false;
};

}  // namespace sandboxctl::tasks
