#include "relay/tunnel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "http/pump.h"

namespace sandboxctl::relay {
namespace {

/// For the dial and the handshake.
constexpr std::chrono::seconds kOpeningPatience{10};

/// Moves what it can. False once this way is over: `to` takes no more, or has been given all and told so.
bool carry(http::Stream& from, http::Stream& to) {
  const http::Pumped pumped = http::pump(from, to);
  if (pumped == http::Pumped::kEnded) to.end_output();
  return pumped == http::Pumped::kOpen;
}

/// A replica whose machine vanishes would otherwise hold a silent stream open for ever.
void keep_alive(int socket) {
  const int on = 1;
  const int seconds = 10;
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
    setsockopt(socket, IPPROTO_TCP, option, &seconds, sizeof seconds);
}

}  // namespace

Tunnel::Tunnel(http::Loop& loop, http::TlsSession session, std::function<void()> remove)
    : loop_(loop),
      session_(std::move(session)),
      remove_(std::move(remove)),
      deadline_(loop.after(kOpeningPatience, [this] { end(); })) {}

void Tunnel::dial(const names::ApprovedAddress& address, uint16_t port, Fd front) {
  dialled_ = {address.address(), port};
  open_front_ = [front = std::move(front)]() mutable -> Result<Fd> { return std::move(front); };
  dial_.emplace(loop_, std::vector{address}, port, static_cast<Observer&>(*this));
}

void Tunnel::accept(Fd socket, std::function<Result<Fd>()> welcome) {
  open_front_ = std::move(welcome);
  use(std::move(socket));
}

bool Tunnel::leads_to(const names::Endpoint& replica) const {
  return dialled_ && dialled_->address == replica.address && dialled_->port == replica.port;
}

void Tunnel::on_dialled(Result<Fd> socket) {
  if (!socket) return end();
  use(*std::move(socket));
  on_ready();
}

void Tunnel::use(Fd socket) {
  keep_alive(socket.get());
  replica_.emplace(loop_, std::move(socket), static_cast<Listener&>(*this));
  replica_->start_tls(std::move(session_));
}

void Tunnel::on_ready() {
  if (!advance()) end();
}

void Tunnel::end() { std::exchange(remove_, nullptr)(); }

// Each way ends by itself, since a reply may be complete before its request is.
bool Tunnel::advance() {
  if (!front_) {
    const auto complete = replica_->handshake();
    if (!complete || !*complete) return complete.has_value();
    auto socket = open_front_();
    if (!socket) return false;
    front_.emplace(loop_, *std::move(socket), static_cast<Listener&>(*this));
    deadline_ = {};
  }
  if (inward_is_open_) inward_is_open_ = carry(*replica_, *front_);
  if (outward_is_open_) outward_is_open_ = carry(*front_, *replica_);
  return inward_is_open_ || outward_is_open_;
}

}  // namespace sandboxctl::relay
