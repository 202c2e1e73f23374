#pragma once

#include "front/front.h"
#include "http/server_connection.h"

namespace sandboxctl::front {

/// One client's connection: its handshake, its requests in turn, and the patience with it.
class Connection final : private http::Listener {
 public:
  /// For the handshake and the head of the first request, and for the head of each later one.
  static constexpr std::chrono::seconds kOpeningPatience{20};
  static constexpr std::chrono::seconds kIdlePatience{120};

  /// `tls` is null for plain HTTP. `remove` destroys the connection, and is called from the loop.
  Connection(Front& front, Fd socket, http::TlsSession tls, Source source, std::function<void()> remove);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  /// Since when no request has been under way, if none is and all is sent.
  std::optional<Uptime> idle_since() const;
  /// The same, even if the client has yet to take its replies.
  std::optional<Uptime> answered_since() const;

 private:
  void on_ready() override;
  bool advance();
  void begin_exchange(http::RequestHead head);
  void check_progress_after(std::chrono::seconds patience);
  bool is_stalled() const;
  uint64_t progress() const;
  void end();

  Front& front_;
  Source source_;
  std::function<void()> remove_;
  int socket_;  ///< The stream's.
  http::Stream stream_;
  http::ServerConnection client_;
  bool is_shaking_hands_;
  Uptime idle_since_;
  uint64_t last_progress_ = 0;
  http::Loop::Timer watchdog_;
  std::optional<Exchange> exchange_;
};

}  // namespace sandboxctl::front
