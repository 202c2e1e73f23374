#include "manager/front_process.h"

#include <unistd.h>

#include <csignal>

#include "base/text.h"
#include "confine/privileges.h"
#include "confine/spare_ids.h"
#include "manager/log.h"
#include "manager/turn.h"

namespace sandboxctl::manager {
namespace {

constexpr std::chrono::seconds kFrontStartPatience{60};

/// No more questions are read from a front that leaves this much unread.
constexpr size_t kMaxUnreadByFront = size_t{8} << 20;

constexpr Counters::Family kAnswers{"manager_answers_total", "counter", "Answers to the front, by their HTTP status."};

/// False at the end of the pipe.
bool pass_on_errors(int pipe) {
  std::array<char, 4096> buffer;
  const ssize_t count = read(pipe, buffer.data(), buffer.size());
  if (count <= 0) return count < 0;
  for (const std::string_view line : split({buffer.data(), static_cast<size_t>(count)}, '\n')) {
    if (!line.empty()) log_line(strf("the front says: {}", line));
  }
  return true;
}

}  // namespace

/// One question that is still to be answered.
class FrontProcess::Debt {
 public:
  Debt(std::weak_ptr<FrontProcess> front, uint64_t id) : front_(std::move(front)), id_(id) {}
  Debt(const Debt&) = delete;
  Debt& operator=(const Debt&) = delete;
  ~Debt() {
    if (!front_.expired()) pay(api::refuse(500, "internal_error", "the request was dropped"), Fd());
  }

  void pay(api::Outcome<std::string> outcome, Fd descriptor) {
    constexpr size_t kReplyOverhead = 64;
    const auto front = std::exchange(front_, {}).lock();
    if (!front) return;
    if (outcome && outcome->size() + kReplyOverhead > api::kMaxAnswerFrame) {
      outcome = api::refuse(500, "answer_too_large", "the answer is too large; ask for less at a time");
    }
    const unsigned status = outcome ? 200 : outcome.error().status;
    front->tell(outcome ? api::Reply{id_, *std::move(outcome)} : api::Reply{id_, outcome.error()},
                std::move(descriptor));
    front->counters_.add(kAnswers, "", strf("status=\"{}\"", status));
  }

 private:
  std::weak_ptr<FrontProcess> front_;
  uint64_t id_;
};

Result<std::shared_ptr<FrontProcess>> FrontProcess::start(const std::string& program, const Listening& listening,
                                                          const std::optional<api::TlsIdentity>& tls, Manager& manager,
                                                          Counters& counters) {
  FdPair ends = TRY(make_socket_pair());
  // Our own standard error may be the operator's terminal, which the front could read.
  FdPair errors = TRY(make_pipe());
  TRY(set_nonblocking(errors.first.get()));
  std::vector<int> descriptors{-1, -1, errors.second.get(), ends.second.get(), listening.api.get()};
  if (listening.metrics) descriptors.push_back(listening.metrics.get());
  const SpawnOptions options{
      .program = program, .arguments = {"sandboxctl-front"}, .descriptors = std::move(descriptors), .directory = "/"};
  Process process = TRY(Process::spawn(options));
  ends.second.close();
  errors.second.close();

  api::FrontConfig config{listening.settings};
  if (confine::is_host_root()) config.user = confine::spare_ids_of(process.pid()).first;
  if (tls) config.tls = {tls->chain.clone(), tls->key.clone()};
  Link link(std::move(ends.first), api::kMaxQuestionFrame);
  TRY(link.send(config));
  const auto first = link.receive<api::FromFront>(kFrontStartPatience);
  const auto* started = first ? std::get_if<api::FrontStarted>(&first->message) : nullptr;
  if (started == nullptr) {
    pass_on_errors(errors.first.get());
    return fail(program + " did not start", "install it from the same release as sandboxctl");
  }
  if (started->error) return Failure(*started->error);

  std::shared_ptr<FrontProcess> made(new FrontProcess(std::move(process), std::move(link), manager, counters));
  FrontProcess* const self = made.get();
  self->errors_ = std::move(errors.first);
  TRY(self->poller_.watch(self->errors_.get(), EPOLLIN, [self](uint32_t) -> Result<> {
    if (!pass_on_errors(self->errors_.get())) self->poller_.forget(self->errors_.get());
    return {};
  }));
  TRY(self->poller_.watch(self->link_.fd(), EPOLLIN, [self](uint32_t) -> Result<> {
    self->flush();
    self->hear();
    return {};
  }));
  TRY(self->poller_.watch(self->process_.pidfd(), EPOLLIN, [self](uint32_t) -> Result<> {
    pass_on_errors(self->errors_.get());
    self->give_up();
    self->poller_.forget(self->process_.pidfd());
    self->ended_ = self->process_.wait();
    return {};
  }));
  return made;
}

FrontProcess::~FrontProcess() {
  poller_.forget(errors_.get());
  poller_.forget(link_.fd());
  poller_.forget(process_.pidfd());
}

void FrontProcess::tell(const api::ToFront& message, Fd descriptor) {
  link_.queue(message, std::move(descriptor));
  flush();
}

void FrontProcess::flush() {
  if (!link_.flush()) return give_up();
  const size_t unread = link_.queued_bytes();
  const uint32_t events =
      (unread < kMaxUnreadByFront ? uint32_t{EPOLLIN} : 0U) | (unread > 0 ? uint32_t{EPOLLOUT} : 0U);
  if (std::exchange(events_, events) != events && !poller_.change(link_.fd(), events)) give_up();
}

void FrontProcess::hear() {
  constexpr int kQuestionsAtOnce = 16;
  Turn turn(manager_.parts().clock);
  for (int count = 0; count < kQuestionsAtOnce && (events_ & EPOLLIN) != 0 && turn.has_time(); ++count) {
    const auto received = link_.try_receive<api::FromFront>();
    if (received && !*received) return;
    const auto* question = received ? std::get_if<api::Question>(&(*received)->message) : nullptr;
    if (question == nullptr) return give_up();
    manager_.answer(*question, std::bind_front(&Debt::pay, std::make_shared<Debt>(weak_from_this(), question->id)));
  }
}

void FrontProcess::give_up() {
  poller_.forget(link_.fd());
  process_.send_signal(SIGKILL);
}

}  // namespace sandboxctl::manager
