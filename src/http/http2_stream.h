#pragma once

#include <string>

#include "http/byte_queue.h"
#include "http/http2_connection.h"

namespace sandboxctl::http {

/// What the two ends of an HTTP/2 stream have in common: a queue each way, and flow control.
class Http2Stream {
 public:
  /// How much a peer may send that has not been read. A window grows, from Http2Commons::window_growth, while its
  /// reader keeps up.
  struct Window {
    uint32_t first;
    uint32_t most;
  };

  /// A client may use the protocol's default before it has our settings, and is never far away.
  static constexpr Window kRequestWindow{65535, 4 * 65535};
  static constexpr Window kReplyWindow{32768, 2 << 20};

  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  virtual ~Http2Stream();

  /// Whether all that we had to say has gone to the connection.
  bool has_sent_end() const { return end_sent_; }

 protected:
  Http2Stream(Http2Connection& connection, Listener& listener, Window window);

  /// A head or trailers have come. Called from within nghttp2.
  virtual void on_fields(Http2Fields& fields, bool ends_stream) = 0;

  /// One of these gives the stream its number.
  void accept(int32_t id);
  void submit_request(const Headers& fields, bool body_follows);

  void submit_interim(const Headers& fields);
  void submit_response(const Headers& fields, bool body_follows);
  void queue_data(std::string_view data);
  void queue_end(Headers trailers);

  /// Lets what is queued leave, in the connection's next turn.
  void release_output();
  size_t queued() const { return outbox_.size(); }
  bool has_output_room() const { return queued() < ByteQueue::kBlockBytes; }

  /// kData, kEnd, kNothing or kCut.
  Event read_data();

  /// Ends the stream at once, with an error code of RFC 9113, section 7.
  void reset(uint32_t code);

  /// Has the listener told, in the connection's next turn.
  void wake();
  void close(bool refused);

  bool has_begun() const { return id_ != 0; }
  bool is_closed() const { return closed_; }
  bool was_refused() const { return refused_; }
  bool was_malformed() const { return malformed_; }

 private:
  friend class Http2Connection;
  friend struct Http2Callbacks;
  friend struct Http2Source;

  void widen_window();

  Http2Connection& connection_;
  Listener& listener_;
  int32_t id_ = 0;

  ByteQueue inbox_;
  std::string piece_;  ///< What read_data() last gave.
  const Window limits_;
  uint32_t window_;
  size_t read_in_window_ = 0;
  Budget::Share growth_;

  ByteQueue outbox_;
  Headers trailers_to_send_;
  bool end_queued_ = false;
  bool is_starved_ = false;  ///< nghttp2 asked for data, found none, and waits to be told.

  bool is_woken_ = false;
  bool end_received_ = false;
  bool end_sent_ = false;
  bool closed_ = false;
  bool refused_ = false;
  bool malformed_ = false;
};

}  // namespace sandboxctl::http
