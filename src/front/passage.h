#pragma once

#include "front/exchange.h"
#include "http/client_connection.h"

namespace sandboxctl::front {

/// Sends an exchange's request on to a server, over a connection of its own, and its reply back. Both stream, and after
/// a 101 bytes pass both ways as they are. The exchange keeps it.
class Passage final : private http::Listener {
 public:
  /// Chooses the headers of the reply that the client gets.
  using Filter = std::function<http::Headers(const http::Headers&)>;
  /// Ends the exchange. `fault` says what the server did: "did not answer in HTTP/1.1".
  using GiveUp = std::function<void(std::string_view fault)>;

  Passage(http::Loop& loop, Exchange& exchange, Fd socket, const http::RequestHead& head, Filter filter,
          GiveUp give_up);
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;
  ~Passage() = default;

 private:
  void on_ready() override;
  void send_request();
  void relay_reply();
  void relay_head(const http::ResponseHead& head);
  void go_on_later();

  http::Loop& loop_;
  Exchange& exchange_;
  Filter filter_;
  GiveUp give_up_;
  http::ClientConnection server_;
  http::Loop::Timer next_turn_;
  int interim_replies_ = 0;
  bool sent_all_ = false;
  bool switched_ = false;
};

/// Without those that concern one connection alone (RFC 9110, section 7.6.1).
http::Headers end_to_end(const http::Headers& headers);

}  // namespace sandboxctl::front
