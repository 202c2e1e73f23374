#include "replicas/clerk.h"

#include "base/program.h"

namespace sandboxctl::replicas {
namespace {

Failure is_silent() { return Failure(Error{"the API server did not answer in time", {}, ETIMEDOUT}); }

}  // namespace

Result<> Clerk::give(const clerk::Order& order) {
  CHECK(!is_busy());
  if (process_ && process_->ends_within({})) dismiss();
  if (!process_) {
    FdPair ends = TRY(make_socket_pair());
    const std::string program = TRY(sibling_program("sandboxctl-clerk"));
    static_assert(clerk::kManagerFd == 3);
    process_.emplace(TRY(Process::spawn({.program = program,
                                         .arguments = {"sandboxctl-clerk"},
                                         .environment = parts_.caller.entries(),
                                         .descriptors = {-1, -1, -1, ends.second.get()}})));
    link_.emplace(std::move(ends.first), clerk::kMaxFrame);
  }
  last_word_ = parts_.clock.uptime();
  link_->queue(order);
  std::ignore = link_->flush();  // If the clerk has gone, it may have said why.
  return {};
}

// A clerk that has failed may be about to exit, or to answer too late.
Result<clerk::Answer> Clerk::judge(Result<clerk::Answer> answer) {
  if (!answer && answer.error().errnum == EPIPE) answer = fail("sandboxctl-clerk has gone");
  if (answer && std::holds_alternative<Error>(*answer)) answer = Failure(Error(std::get<Error>(*answer)));
  if (!answer && answer.error().errnum != ENOENT && answer.error().errnum != EEXIST) dismiss();
  return answer;
}

Result<clerk::Answer> Clerk::call(const clerk::Order& order, Uptime patience) {
  constexpr std::chrono::milliseconds kWritingInterval{2};
  const Uptime until = parts_.clock.uptime() + patience;
  if (const auto given = give(order); !given) return fail(given.error().message);
  for (Uptime now = last_word_; now < until; now = parts_.clock.uptime()) {
    const bool is_writing = link_->flush() && link_->queued_bytes() > 0;
    auto received = link_->receive<clerk::Answer>(
        is_writing ? kWritingInterval : std::chrono::ceil<std::chrono::milliseconds>(until - now));
    if (received) return judge(std::move(received->message));
    if (received.error().errnum != ETIMEDOUT) return judge(Failure(received.error()));
  }
  return judge(is_silent());
}

void Clerk::post(const clerk::Order& order, Hear hear) {
  Result<> given = give(order);
  if (given) {
    given = parts_.poller.watch(link_->fd(), EPOLLIN, [this](uint32_t) -> Result<> {
      receive();
      return {};
    });
  }
  hear_ = std::move(hear);
  follows_ = std::holds_alternative<clerk::Follow>(order);
  // Without its errnum, which must not pass for the cluster's.
  if (!given) deliver(fail(given.error().message));
}

void Clerk::receive() {
  constexpr int kAnswersAtOnce = 256;
  for (int count = 0; count < kAnswersAtOnce && is_busy(); ++count) {
    auto received = link_->try_receive<clerk::Answer>();
    if (!received) return deliver(Failure(received.error()));
    if (!*received) return;
    deliver(std::move((*received)->message));
  }
}

void Clerk::deliver(Result<clerk::Answer> answer) {
  const Hear hear = hear_;  // It may give the next order.
  last_word_ = parts_.clock.uptime();
  answer = judge(std::move(answer));
  if (link_ && !(follows_ && answer)) {
    parts_.poller.forget(link_->fd());
    hear_ = nullptr;
  }
  hear(std::move(answer));
}

void Clerk::check_progress(Uptime patience) {
  if (is_busy() && parts_.clock.uptime() - last_word_ > patience) receive();
  if (is_busy() && parts_.clock.uptime() - last_word_ > patience) deliver(is_silent());
}

void Clerk::dismiss() {
  if (link_) parts_.poller.forget(link_->fd());
  hear_ = nullptr;
  link_.reset();
  process_.reset();
}

}  // namespace sandboxctl::replicas
