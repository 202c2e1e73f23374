#pragma once

#include "http/dial.h"
#include "http/stream.h"

namespace sandboxctl::relay {

/// One stream of a front's, joined to one TLS connection. No byte passes before the handshake is complete.
class Tunnel final : private http::Listener, private http::Dial::Observer {
 public:
  /// `remove` destroys the tunnel, and is called from the loop.
  Tunnel(http::Loop& loop, http::TlsSession session, std::function<void()> remove);
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel() = default;

  /// Call one of these two. `welcome` is called after the handshake, for the front's stream.
  void dial(const names::ApprovedAddress& address, uint16_t port, Fd front);
  void accept(Fd socket, std::function<Result<Fd>()> welcome);

  bool leads_to(const names::Endpoint& replica) const;
  /// Whether it was accepted, and has yet to show the key.
  bool is_stranger() const { return !dialled_ && !front_; }

 private:
  bool may_dial(const names::ApprovedAddress&) override { return true; }
  void on_attempt_failed(const names::ApprovedAddress&, const Error&) override {}
  void on_dialled(Result<Fd> socket) override;
  void on_ready() override;

  void use(Fd socket);
  bool advance();
  void end();

  http::Loop& loop_;
  http::TlsSession session_;
  std::function<void()> remove_;
  std::move_only_function<Result<Fd>()> open_front_;
  std::optional<names::Endpoint> dialled_;
  std::optional<http::Dial> dial_;
  std::optional<http::Stream> replica_;
  std::optional<http::Stream> front_;
  http::Loop::Timer deadline_;
  bool inward_is_open_ = true;
  bool outward_is_open_ = true;
};

}  // namespace sandboxctl::relay
