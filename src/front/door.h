#pragma once

#include <list>

#include "front/connection.h"

namespace sandboxctl::front {

/// Accepts clients, up to Settings::max_connections. Past that, the one that has been idle longest makes way, so that
/// silent connections cannot keep others out; then one that has not taken its replies. If each has a request under
/// way, the newcomer is turned away.
class Door {
 public:
  /// `front` outlives it.
  explicit Door(Front& front) : front_(front) {}

  /// For the connections that come from now on. If it fails, the former identity stays.
  Result<> use_tls(const api::TlsIdentity& identity);

  void listen(Fd socket, Source source);

  /// Takes a connection. A replica's needs no TLS here, since the relay has done that.
  void admit(Fd socket, Source source);

  /// Accepts no more, and stops the loop once all replies are sent, or after a short while.
  void close();

 private:
  struct Listening {
    Fd socket;
    Source source = Source::kClient;
    http::Loop::Watch watch;
    http::Loop::Timer rest;
  };

  void accept_clients(Listening& listening);
  bool make_room();
  void stop_when_idle(int looks_left);

  Front& front_;
  std::unique_ptr<ssl_ctx_st, http::TlsDeleter> tls_;
  std::list<Listening> listening_;
  std::list<std::optional<Connection>> connections_;
  http::Loop::Timer closing_;
};

}  // namespace sandboxctl::front
