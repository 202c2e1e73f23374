#include "http/loop.h"

#include <sys/timerfd.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/poller.h"

namespace sandboxctl::http {
namespace {

/// CLOCK_MONOTONIC, as the alarm is.
using Steady = std::chrono::steady_clock;

/// So that no deadline overflows.
constexpr std::chrono::years kLongestDelay{100};

template <typename T>
T required(Result<T> result) {
  CHECK(result.has_value());
  return *std::move(result);
}

}  // namespace

// Each turn queues all that is due, and then calls it. So nothing starves the rest, not even by stopping the loop.
struct Loop::Context {
  using Deadlines = std::multimap<Steady::time_point, TimerState*>;

  void begin_turn();
  void queue_timers();
  void set_alarm(Steady::time_point moment);

  Fd alarm = required(sys_fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "make a timer"));
  Poller poller = required(Poller::make());
  Steady::time_point alarm_time = Steady::time_point::max();
  Deadlines deadlines;
  std::set<WatchState*> always_ready;     ///< As poll(2) says of a regular file, which epoll refuses.
  std::deque<std::function<void()>> due;  ///< After the others, since a call may own a watch or a timer.
  size_t left_in_turn = 0;
  bool stopping = false;
};

// A stream drops and resumes its interest around each read. The kernel is told of a drop only once it has reported
// something unwanted, so that usually costs no system call.
struct Loop::WatchState : std::enable_shared_from_this<WatchState> {
  WatchState(Context& loop, int watched, std::function<void()> readable, std::function<void()> writable)
      : context(loop), fd(watched), on_readable(std::move(readable)), on_writable(std::move(writable)) {}

  void ask_kernel(uint32_t conditions) {
    asked = conditions;
    if (context.always_ready.contains(this)) return;
    // A hang-up is reported whatever is asked for, but this way only once.
    CHECK(context.poller.change(fd, asked != 0 ? asked : EPOLLONESHOT).has_value());
  }

  void queue(uint32_t events) {
    if ((events & (EPOLLERR | EPOLLHUP)) != 0) events |= EPOLLIN | EPOLLOUT;
    if ((events & asked & ~wanted) != 0) ask_kernel(wanted);
    for (const uint32_t condition : {EPOLLIN, EPOLLOUT}) {
      if ((events & wanted & condition) == 0) continue;
      context.due.emplace_back([self = shared_from_this(), condition] {
        if ((self->wanted & condition) != 0) (condition == EPOLLIN ? self->on_readable : self->on_writable)();
      });
    }
  }

  Context& context;
  const int fd;
  const std::function<void()> on_readable;
  const std::function<void()> on_writable;
  uint32_t wanted = EPOLLIN;
  uint32_t asked = EPOLLIN;
};

struct Loop::TimerState : std::enable_shared_from_this<TimerState> {
  TimerState(Context& loop, Steady::time_point deadline, std::function<void()> what)
      : context(loop), place(loop.deadlines.emplace(deadline, this)), call(std::move(what)) {}
  TimerState(const TimerState&) = delete;
  TimerState& operator=(const TimerState&) = delete;
  ~TimerState() {
    if (place) context.deadlines.erase(*place);
  }

  Context& context;
  std::optional<Context::Deadlines::iterator> place;  ///< Until it is due.
  const std::function<void()> call;
};

void Loop::Context::begin_turn() {
  for (WatchState* watch : always_ready) watch->queue(EPOLLIN | EPOLLOUT);
  bool may_wait = due.empty();
  // An alarm for a timer that was cancelled is left to ring: most are, and that is cheaper than moving it each time.
  if (may_wait && !deadlines.empty() && deadlines.begin()->first < alarm_time) {
    may_wait = deadlines.begin()->first > Steady::now();
    if (may_wait) set_alarm(deadlines.begin()->first);
  }
  CHECK(poller.dispatch(may_wait ? std::nullopt : std::optional(std::chrono::milliseconds(0))).has_value());
  queue_timers();
  left_in_turn = due.size();
}

void Loop::Context::queue_timers() {
  const Steady::time_point now = Steady::now();
  while (!deadlines.empty() && deadlines.begin()->first <= now) {
    TimerState& timer = *deadlines.begin()->second;
    deadlines.erase(*std::exchange(timer.place, std::nullopt));
    due.emplace_back([weak = timer.weak_from_this()] {
      if (const auto state = weak.lock()) state->call();
    });
  }
}

// Setting it also ends its ringing. The latest moment means never.
void Loop::Context::set_alarm(Steady::time_point moment) {
  alarm_time = moment;
  itimerspec setting{};
  if (moment != Steady::time_point::max()) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(moment);
    setting.it_value = {seconds.time_since_epoch().count(), std::chrono::nanoseconds(moment - seconds).count()};
  }
  CHECK(timerfd_settime(alarm.get(), TFD_TIMER_ABSTIME, &setting, nullptr) == 0);
}

Loop::Watch& Loop::Watch::operator=(Watch&& other) noexcept {
  Watch previous;
  previous.state_ = std::exchange(state_, std::move(other.state_));
  return *this;
}

Loop::Watch::~Watch() {
  if (!state_) return;
  state_->wanted = 0;
  if (state_->context.always_ready.erase(state_.get()) == 0) state_->context.poller.forget(state_->fd);
}

void Loop::Watch::want(bool readable, bool writable) {
  state_->wanted = (readable ? uint32_t{EPOLLIN} : 0) | (writable ? uint32_t{EPOLLOUT} : 0);
  if ((state_->wanted & ~state_->asked) != 0) state_->ask_kernel(state_->asked | state_->wanted);
}

Loop::Timer& Loop::Timer::operator=(Timer&& other) noexcept {
  state_ = std::move(other.state_);
  return *this;
}

Loop::Timer::~Timer() = default;

Loop::Loop() : context_(std::make_unique<Context>()) {
  const auto silence = [context = context_.get()](uint32_t) -> Result<> {
    context->set_alarm(Steady::time_point::max());
    return {};
  };
  CHECK(context_->poller.watch(context_->alarm.get(), EPOLLIN, silence).has_value());
}

Loop::~Loop() = default;

void Loop::run() {
  Context& context = *context_;
  while (!std::exchange(context.stopping, false)) {
    while (context.left_in_turn == 0) context.begin_turn();
    --context.left_in_turn;
    const std::function<void()> call = std::move(context.due.front());
    context.due.pop_front();
    call();
  }
}

void Loop::stop() { context_->stopping = true; }

Loop::Watch Loop::watch(int fd, std::function<void()> on_readable, std::function<void()> on_writable) {
  CHECK(set_nonblocking(fd).has_value());
  Watch watch;
  watch.state_ = std::make_shared<WatchState>(*context_, fd, std::move(on_readable), std::move(on_writable));
  const auto watched = context_->poller.watch(fd, EPOLLIN, [state = watch.state_.get()](uint32_t events) -> Result<> {
    state->queue(events);
    return {};
  });
  CHECK(watched || watched.error().errnum == EPERM);
  if (!watched) context_->always_ready.insert(watch.state_.get());
  return watch;
}

Loop::Timer Loop::after(std::chrono::nanoseconds delay, std::function<void()> call) {
  const auto deadline = Steady::now() + std::clamp<std::chrono::nanoseconds>(delay, {}, kLongestDelay);
  Timer timer;
  timer.state_ = std::make_shared<TimerState>(*context_, deadline, std::move(call));
  return timer;
}

void Loop::defer(std::function<void()> call) { context_->due.push_back(std::move(call)); }

}  // namespace sandboxctl::http
