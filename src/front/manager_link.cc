#include "front/manager_link.h"

namespace sandboxctl::front {
namespace {

/// What may wait to be written to a manager that is behind.
constexpr size_t kMaxBacklogBytes = size_t{16} << 20;

/// Room in a frame for all of a question but its name, key and body.
constexpr size_t kQuestionOverhead = 256;

}  // namespace

ManagerLink::ManagerLink(http::Loop& loop, Link link) : loop_(loop), link_(std::move(link)) {}

void ManagerLink::start(std::function<void(api::ToFront, Fd)> hear) {
  hear_ = std::move(hear);
  watch_ = loop_.watch(link_.fd(), [this] { receive(); }, [this] { flush(); });
}

void ManagerLink::tell(const api::FromFront& message) {
  link_.queue(message);
  flush();
}

// A write fails only if the manager has gone, which the next read finds.
void ManagerLink::flush() { watch_.want(true, link_.flush() && link_.queued_bytes() > 0); }

ManagerLink::Pending ManagerLink::send(std::string_view name, const Secret& key, std::string body,
                                       RawCallback callback) {
  auto pending = std::make_shared<RawCallback>(std::move(callback));
  const uint64_t id = ++last_id_;
  waiting_[id] = pending;
  const auto refuse_soon = [&](const api::Refused& refused) {
    loop_.defer([this, id, refusal = refused.error()] { deliver({id, refusal}, Fd()); });
  };
  if (name.size() + body.size() + key.reveal().size() + kQuestionOverhead > api::kMaxQuestionFrame) {
    refuse_soon(api::refuse(413, "request_too_large", "the request is too large"));
  } else if (link_.queued_bytes() > kMaxBacklogBytes) {
    refuse_soon(api::refuse(429, "server_busy", "the server has too many requests waiting; try again"));
  } else {
    tell(api::Question{id, std::string(name), key.clone(), std::move(body)});
  }
  return pending;
}

void ManagerLink::receive() {
  constexpr int kMessagesAtOnce = 64;
  for (int count = 0; count < kMessagesAtOnce; ++count) {
    auto received = link_.try_receive<api::ToFront>();
    if (!received) return loop_.stop();
    if (!*received) return;
    auto& [message, descriptor] = **received;
    if (auto* reply = std::get_if<api::Reply>(&message)) {
      deliver(std::move(*reply), std::move(descriptor));
    } else {
      hear_(std::move(message), std::move(descriptor));
    }
  }
}

void ManagerLink::deliver(api::Reply reply, Fd descriptor) {
  const auto entry = waiting_.extract(reply.id);
  const auto callback = entry ? entry.mapped().lock() : nullptr;
  if (!callback) return;
  if (auto* refusal = std::get_if<api::Refusal>(&reply.outcome)) {
    return (*callback)(api::Refused(std::move(*refusal)), Fd());
  }
  (*callback)(std::get<std::string>(std::move(reply.outcome)), std::move(descriptor));
}

}  // namespace sandboxctl::front
