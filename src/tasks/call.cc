#include "tasks/call.h"

#include <csignal>

namespace sandboxctl::tasks {
namespace {

/// How long a killed task has to be reported dead.
constexpr std::chrono::seconds kKillPatience{5};

}  // namespace

Call::Call(Client& client, Poller& poller, Timer timer, Options options, Done done)
    : client_(client),
      poller_(poller),
      timer_(std::move(timer)),
      done_(std::move(done)),
      input_bytes_(std::move(options.input)),
      outcome_{Excerpt(options.most_bytes), Excerpt(options.most_bytes)} {}

Result<std::unique_ptr<Call>> Call::start(Client& client, Poller& poller, Work work, Options options, Done done) {
  Timer timer = TRY(Timer::make());
  timer.set(options.timeout);
  std::unique_ptr<Call> call(new Call(client, poller, std::move(timer), std::move(options), std::move(done)));
  Call* raw = call.get();
  TRY(poller.watch(raw->timer_.fd(), EPOLLIN, [raw](uint32_t) -> Result<> {
    raw->on_timer();
    return {};
  }));
  Client::Handlers handlers{std::bind_front(&Call::take_stream, raw), [raw](const auto& ended) -> Result<> {
                              raw->note_end(ended);
                              return {};
                            }};
  raw->task_ = TRY(client.start(std::move(work), std::move(handlers)));
  return call;
}

Call::~Call() {
  client_.abandon(task_);
  poller_.forget(timer_.fd());
  close_stream(input_);
  for (Fd& output : outputs_) close_stream(output);
}

Result<> Call::take_stream(channel::StandardStream::Kind kind, Fd stream) {
  TRY(set_nonblocking(stream.get()));
  const bool is_input = kind == channel::StandardStream::Kind::kInput;
  const size_t which = kind == channel::StandardStream::Kind::kErrors ? 1 : 0;
  Fd& kept = is_input ? input_ : outputs_[which];
  close_stream(kept);
  kept = std::move(stream);
  return poller_.watch(kept.get(), is_input ? EPOLLOUT : EPOLLIN, [this, is_input, which](uint32_t) -> Result<> {
    is_input ? feed() : collect(which);
    return {};
  });
}

void Call::feed() {
  const ssize_t count = write(input_.get(), input_bytes_.data() + fed_, input_bytes_.size() - fed_);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  fed_ = count < 0 ? input_bytes_.size() : fed_ + static_cast<size_t>(count);
  if (fed_ == input_bytes_.size()) close_stream(input_);
}

void Call::collect(size_t which) {
  std::array<char, 65536> buffer;
  const ssize_t count = read(outputs_[which].get(), buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) {
    close_stream(outputs_[which]);
    if (ended_ && !has_writers()) finish();
  } else if (!is_done()) {
    (which == 0 ? outcome_.output : outcome_.errors).add({buffer.data(), static_cast<size_t>(count)});
  }
}

void Call::close_stream(Fd& stream) {
  poller_.forget(stream.get());
  stream.close();
}

void Call::note_end(const channel::TaskEnded& ended) {
  ended_ = true;
  outcome_.ended = ended;
  timer_.set(linger_after(ended));
  if (!has_writers()) finish();
}

void Call::on_timer() {
  if (!timer_.has_fired()) return;
  if (ended_) {
    finish();
  } else if (!std::exchange(outcome_.timed_out, true)) {
    client_.control(task_, channel::KillEverything{});
    timer_.set(kKillPatience);
  } else {
    client_.abandon(task_);
    outcome_.ended.status.signal = SIGKILL;
    finish();
  }
}

void Call::finish() {
  if (is_done()) return;
  poller_.forget(timer_.fd());
  close_stream(input_);
  outcome_.is_whole = !has_writers();
  std::exchange(done_, nullptr)(outcome_);
  outcome_ = {Excerpt(0), Excerpt(0)};
  std::string().swap(input_bytes_);
}

}  // namespace sandboxctl::tasks
