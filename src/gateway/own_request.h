#pragma once

#include <functional>
#include <memory>

#include "gateway/errand.h"
#include "gateway/request.h"
#include "http/sides.h"
#include "http/stream.h"

namespace sandboxctl::gateway {

struct Services;

/// A request that the broker makes itself. It takes the place of a client in the sandbox, so it is judged, recorded,
/// counted, given its credential and scrubbed exactly as any other. Destroying it withdraws the request.
class OwnRequest final : public http::Downstream, private http::Listener {
 public:
  /// All that has come since the last time.
  struct News {
    std::optional<http::ResponseHead> head;
    std::string data;
    bool ended = false;                    ///< Nothing follows.
    bool cut = false;                      ///< The reply is incomplete.
    std::optional<decide::Denial> denial;  ///< The gateway's, in place of a reply.
  };

  /// `hear` is called from the event loop only, also when the body has been taken, and may destroy this.
  OwnRequest(Services& services, Destination destination, http::RequestHead head, std::string body,
             std::function<void(News)> hear);
  OwnRequest(const OwnRequest&) = delete;
  OwnRequest& operator=(const OwnRequest&) = delete;
  ~OwnRequest() override = default;

  /// Whether the whole request is on its way to the server.
  bool is_sent() const { return sent_; }

  void deny(const decide::Denial& denial);

  http::Event read_body() override;
  Peer peer() override { return Peer::kPresent; }
  bool is_cancelled() const override { return false; }
  bool awaits_continue() const override { return false; }
  void close_after_reply() override {}
  void send_continue() override {}
  void send_head(const http::ResponseHead& head) override { news_.head = head; }
  void send_data(std::string_view data) override { news_.data += data; }
  void send_end(const http::Headers& /*trailers*/) override { news_.ended = true; }
  void cut() override { news_.ended = news_.cut = true; }
  bool has_room() const override { return news_.data.size() < kMaxBytesAtOnce; }
  bool flush() override { return true; }
  http::Stream* own_stream() override { return nullptr; }

 private:
  static constexpr size_t kMaxBytesAtOnce = size_t{256} << 10;

  void on_ready() override;

  Services& services_;
  const Destination destination_;
  std::optional<http::RequestHead> head_;  // Until it has been judged.
  const std::string body_;
  size_t given_ = 0;
  bool sent_ = false;
  News news_;
  std::function<void(News)> hear_;
  http::Loop::Timer next_turn_;
  std::unique_ptr<Errand> errand_;
};

}  // namespace sandboxctl::gateway
