#include "front/connection.h"

#include <poll.h>

namespace sandboxctl::front {

Connection::Connection(Front& front, Fd socket, http::TlsSession tls, Source source, std::function<void()> remove)
    : front_(front),
      source_(source),
      remove_(std::move(remove)),
      socket_(socket.get()),
      stream_(front.loop(), std::move(socket), *this),
      client_(front.loop(), stream_, *this),
      is_shaking_hands_(tls != nullptr),
      idle_since_(front.clock().uptime()) {
  if (tls) stream_.start_tls(std::move(tls));
  check_progress_after(kOpeningPatience);
}

std::optional<Uptime> Connection::idle_since() const { return stream_.unsent() > 0 ? std::nullopt : answered_since(); }

std::optional<Uptime> Connection::answered_since() const {
  return exchange_ ? std::nullopt : std::optional(idle_since_);
}

void Connection::on_ready() {
  if (!advance()) end();
}

void Connection::end() { std::exchange(remove_, nullptr)(); }

bool Connection::advance() {
  using Next = http::ServerConnection::Next;
  if (is_shaking_hands_) {
    const auto complete = stream_.handshake();
    if (!complete || !*complete) return complete.has_value();
    is_shaking_hands_ = false;
  }
  const auto refuse = [this](const api::Refusal& refusal) {
    begin_exchange({});
    exchange_->refuse(refusal);
  };
  for (;;) {
    if (exchange_) {
      if (exchange_->advance()) return true;
      exchange_.reset();
      idle_since_ = front_.clock().uptime();
      check_progress_after(kIdlePatience);
    }
    switch (client_.next_request()) {
      case Next::kWait: return true;
      case Next::kFinished: return false;
      case Next::kRequest:
        begin_exchange(std::move(client_.request()));
        front_.dispatch(*exchange_);
        break;
      case Next::kMalformed:
        refuse({400, "malformed_request", strf("the request is not well-formed HTTP/1.1: {}", client_.fault())});
        break;
      case Next::kTooLarge: refuse({431, "request_too_large", "the request's head is too large"}); break;
      case Next::kTooSlow: refuse({408, "request_timeout", "the request's head took too long"}); break;
    }
  }
}

void Connection::begin_exchange(http::RequestHead head) {
  exchange_.emplace(Exchange::Parts{front_.loop(), front_.manager(), client_, *this, source_}, std::move(head));
  check_progress_after(Exchange::kStallPatience);
}

// Only its changes mean anything, so it may wrap.
uint64_t Connection::progress() const { return (exchange_ ? exchange_->bytes_moved_ : 0) - stream_.unsent(); }

bool Connection::is_stalled() const {
  // A body that is kept whole is small, and must not hold its place by a trickle.
  constexpr uint64_t kLeastOfWholeBody = 16384;
  const uint64_t moved = progress() - last_progress_;
  if (!exchange_) return moved == 0 || stream_.unsent() == 0;
  // While a handler takes no more of a body, nothing reads the socket, so nothing else finds that it has been reset.
  if (pollfd state{.fd = socket_}; poll(&state, 1, 0) > 0 && (state.revents & POLLERR) != 0) return true;
  if (exchange_->status_ == 101) return false;
  if (exchange_->with_body_) return moved < kLeastOfWholeBody;
  return moved == 0 && (exchange_->awaits_body_ || stream_.unsent() > 0);
}

void Connection::check_progress_after(std::chrono::seconds patience) {
  last_progress_ = progress();
  watchdog_ =
      front_.loop().after(patience, [this] { is_stalled() ? end() : check_progress_after(Exchange::kStallPatience); });
}

}  // namespace sandboxctl::front
