#include "supervisor/streams.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "supervisor/terminal.h"
#include "supervisor/threads.h"

namespace sandboxctl::supervisor {
namespace {

using Kind = channel::StandardStream::Kind;

enum class Direction { kIn, kOut };

/// More than the largest pipe and the channel's buffers hold together.
constexpr size_t kMostInFlight = size_t{2} << 20;

/// Waits for bytes to copy, and keeps the account of a cutoff.
class Waiter {
 public:
  Waiter(int from, int to, const Streams::Cutoff* cutoff) : from_(from), to_(to), cutoff_(cutoff) {}

  /// False if there is no point in copying more. `copied` is the bytes since the last call.
  bool await(size_t copied) {
    using Steady = std::chrono::steady_clock;
    if (left_) late_bytes_ += copied;
    if (late_bytes_ > kMostInFlight) return false;
    for (;;) {
      // Watching `to` as well means that nothing more is taken from the operator once the sandbox cannot use it, and
      // that a command learns that its reader has gone before it next writes.
      const int announced = cutoff_ != nullptr && !left_ ? cutoff_->announced.get() : -1;
      std::array<pollfd, 3> ends{{{from_, POLLIN}, {to_}, {announced, POLLIN}}};
      const auto began = Steady::now();
      const auto timeout =
          left_ ? std::max<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(*left_).count(), 0) : -1;
      const int ready = uninterrupted([&] { return poll(ends.data(), ends.size(), static_cast<int>(timeout)); });
      if (ready <= 0 || ends[1].revents != 0) return false;
      if (left_) *left_ -= Steady::now() - began;
      if (ends[2].revents != 0 && cutoff_ != nullptr) left_ = cutoff_->patience.load();
      if (ends[0].revents != 0) return true;
    }
  }

 private:
  int from_;
  int to_;
  const Streams::Cutoff* cutoff_;
  std::optional<std::chrono::nanoseconds> left_;
  size_t late_bytes_ = 0;
};

/// Copies until `from` ends or `to` closes. Gives the errno of a write that failed, or 0.
int copy_stream(int from, int to, Direction direction, const Streams::Cutoff* cutoff = nullptr) {
  std::array<char, 65536> buffer;
  Waiter waiter(from, to, cutoff);
  for (size_t copied = 0; waiter.await(std::exchange(copied, 0));) {
    const ssize_t count = uninterrupted([&] { return read(from, buffer.data(), buffer.size()); });
    if (count < 0 && errno == EAGAIN) continue;
    if (count < 0 && errno == EIO && direction == Direction::kIn && is_in_background(from)) {
      usleep(100'000);  // That input is the foreground job's, until this one is brought there.
      continue;
    }
    if (count <= 0) return 0;
    if (const auto written = write_all(to, {buffer.data(), static_cast<size_t>(count)}); !written) {
      return written.error().errnum;
    }
    copied = static_cast<size_t>(count);
  }
  return 0;
}

}  // namespace

bool can_be_standard_stream(int fd) {
  const auto status = stat_of(fd);
  return status && (S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode) || isatty(fd) != 0);
}

bool is_plausible(const ExitStatus& status) {
  return status.code >= 0 && status.code <= 255 && status.signal >= 0 && status.signal < NSIG;
}

Result<Streams> Streams::make(std::array<int, 3> operators) {
  Fd ended = TRY(make_counter());
  Fd announced = TRY(make_counter());
  return Streams(operators, std::move(ended), std::move(announced));
}

void Streams::stop_waiting_after(std::chrono::milliseconds patience) {
  cutoff_->patience = patience;
  add_one(cutoff_->announced.get());
}

bool Streams::errors_with_output() const {
  const auto output = stat_of(operators_[1]);
  const auto errors = stat_of(operators_[2]);
  return output && errors && output->st_dev == errors->st_dev && output->st_ino == errors->st_ino;
}

Result<> Streams::connect(Kind kind, Fd stream) {
  if (!stream) return fail("a standard stream was lost on its way out of the sandbox", "raise `ulimit -n`");
  if (!connected_.insert(kind).second || !can_be_standard_stream(stream.get())) {
    return fail("the broker passed something that is not a new standard stream");
  }
  switch (kind) {
    case Kind::kInput: return start_input(std::move(stream));
    case Kind::kOutput: return start_output(std::move(stream), operators_[1]);
    case Kind::kErrors: return start_output(std::move(stream), operators_[2]);
    case Kind::kTerminal:
      TRY(start_input(TRY(duplicate(stream.get()))));
      return start_output(std::move(stream), operators_[1]);
  }
  return {};
}

Result<> Streams::start_input(Fd to) const {
  TRY(start_thread([from = operators_[0], to = std::move(to)] {
    copy_stream(from, to.get(), Direction::kIn);
  })).detach();
  return {};
}

Result<> Streams::start_output(Fd from, int to) {
  TRY(start_thread([from = std::move(from), to, ended = ended_, lost = output_errnum_, cutoff = cutoff_] {
    const int errnum = copy_stream(from.get(), to, Direction::kOut, cutoff.get());
    if (errnum != 0 && errnum != EPIPE && errnum != ECONNRESET) *lost = errnum;
    add_one(ended->get());
  })).detach();
  ++open_outputs_;
  return {};
}

void Streams::note_ended() { open_outputs_ -= take_count(ended_->get()); }

}  // namespace sandboxctl::supervisor
