#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <set>

#include "channel/messages.h"

namespace sandboxctl::supervisor {

/// Whether what came from the sandbox is a pipe, a socket or a terminal. Init could pass anything.
bool can_be_standard_stream(int fd);

/// Whether a process could have ended so.
bool is_plausible(const ExitStatus& status);

/// Copies bytes between the operator's standard streams and the sandbox's, unchanged. Each direction has a thread:
/// the operator's descriptors may be regular files, and are shared with other programs, so they stay blocking.
class Streams {
 public:
  struct Cutoff {
    explicit Cutoff(Fd counter) : announced(std::move(counter)) {}
    Fd announced;  ///< Readable once `patience` is set.
    std::atomic<std::chrono::milliseconds> patience{};
  };

  /// The operator's descriptors stay open for as long as the process runs.
  static Result<Streams> make(std::array<int, 3> operators);

  /// Whether the operator's output and errors are one file, pipe or terminal.
  bool errors_with_output() const;

  /// Takes one of the sandbox's streams. Each kind is taken once.
  Result<> connect(channel::StandardStream::Kind kind, Fd stream);

  /// For outputs that may never end: from now on, each is closed once it has spent this long waiting for the sandbox,
  /// or has passed on more than could have been on its way.
  void stop_waiting_after(std::chrono::milliseconds patience);

  /// Readable when an output has ended; then call note_ended().
  int fd() const { return ended_->get(); }
  void note_ended();

  /// Whether all that the sandbox wrote has been passed on, or has nowhere to go.
  bool drained() const { return open_outputs_ == 0; }

  /// Why some output was lost, or 0. A reader that left is no loss.
  int output_errnum() const { return *output_errnum_; }

 private:
  Streams(std::array<int, 3> operators, Fd ended, Fd announced)
      : operators_(operators),
        ended_(std::make_shared<Fd>(std::move(ended))),
        cutoff_(std::make_shared<Cutoff>(std::move(announced))) {}

  Result<> start_input(Fd to) const;
  Result<> start_output(Fd from, int to);

  std::array<int, 3> operators_;
  std::shared_ptr<Fd> ended_;  // Shared, since a thread that is stuck on a reader can outlive this.
  std::shared_ptr<Cutoff> cutoff_;
  std::shared_ptr<std::atomic<int>> output_errnum_ = std::make_shared<std::atomic<int>>(0);
  uint64_t open_outputs_ = 0;
  std::set<channel::StandardStream::Kind> connected_;
};

}  // namespace sandboxctl::supervisor
