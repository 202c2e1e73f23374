#include "tiers/microvm_companions.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/thread.h"
#include "guest/file_stream.h"
#include "guest/protocol.h"

namespace sandboxctl::tiers {

class GuestCompanions::Running final : public Companion {
 public:
  Running(GuestCompanions& all, uint64_t id) : all_(all), id_(id) {}

  Result<> join(Fd channel, Fd stream) { return joined_.join(std::move(channel), std::move(stream)); }

  // It fails only once the machine has been ended.
  ~Running() override { std::ignore = all_.ask(id_, wire::encode(guest::ToCompanions(guest::EndCompanion{id_}))); }

 private:
  GuestCompanions& all_;
  uint64_t id_;
  JoinedSockets joined_;
};

Result<std::unique_ptr<GuestCompanions>> GuestCompanions::open(Fd port, std::function<Error(const Error&)> give_up) {
  std::unique_ptr<GuestCompanions> self(new GuestCompanions(std::move(give_up)));
  self->port_ = TRY(duplicate(port.get()));
  self->guest_ = TRY(channel::Channel::open(std::move(port), channel::Side::kHost, channel::Transfer::kRelay,
                                            std::bind_front(&GuestCompanions::hear, self.get())));
  self->listener_ = TRY(start_thread<std::jthread>([raw = self.get()] { raw->listen(); }));
  return self;
}

GuestCompanions::~GuestCompanions() {
  const std::scoped_lock lock(mutex_);
  is_closing_ = true;
  shutdown(port_.get(), SHUT_RDWR);
}

Result<std::unique_ptr<Companion>> GuestCompanions::launch(channel::ContainerPlan plan, Fd channel) {
  const std::scoped_lock one_at_a_time(launching_);
  const uint64_t id = ++last_id_;
  Fd stream = TRY(ask(id, wire::encode(guest::ToCompanions(guest::StartCompanion{id, std::move(plan)}))));
  auto running = std::make_unique<Running>(*this, id);
  if (!stream) return fail("its channel was lost", "raise `ulimit -n`");
  TRY(sys(fcntl(stream.get(), F_SETFL, 0), "make a socket blocking"));
  TRY(running->join(std::move(channel), std::move(stream)));
  return running;
}

void GuestCompanions::listen() {
  for (pollfd work{.fd = guest_->fd(), .events = POLLIN};;) {
    poll(&work, 1, -1);
    const std::scoped_lock lock(mutex_);
    if (is_closing_) return;
    if (const auto served = guest_->service(); !served) failure_ = give_up_(served.error());
    answered_.notify_all();
    if (failure_) return;
  }
}

Result<> GuestCompanions::hear(std::string_view bytes, Fd stream) {
  auto [id, error] = TRY(wire::decode<guest::CompanionAnswer>(bytes));
  const auto waiting = asked_.find(id);
  if (waiting == asked_.end() || waiting->second) return fail("it sent a message that was not asked for");
  waiting->second = Answer{error ? std::optional(from_guest(*error)) : std::nullopt, std::move(stream)};
  return {};
}

Result<Fd> GuestCompanions::ask(uint64_t id, const std::string& request) {
  std::unique_lock lock(mutex_);
  if (failure_) return Failure(*failure_);
  std::optional<Answer>& answer = asked_[id];
  if (const auto sent = guest_->send(request); !sent) failure_ = give_up_(sent.error());
  if (!answered_.wait_for(lock, guest::kFilePatience, [&] { return answer || failure_; })) {
    failure_ = give_up_({"it did not answer for a server's sandbox"});
  }
  auto given = std::move(asked_.extract(id).mapped());
  if (!given) return Failure(*failure_);
  if (given->error) return Failure(*given->error);
  return std::move(given->stream);
}

}  // namespace sandboxctl::tiers
