#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "http/client_connection.h"
#include "http/http2_client.h"
#include "names/host.h"

namespace sandboxctl::http {

/// What a connection was made to, and for TLS verified as. It serves no other.
struct Origin {
  bool tls;
  names::HostName host;
  uint16_t port;
  bool offers_http2 = false;
  bool operator==(const Origin&) const = default;
};

/// Connections to upstreams: those of HTTP/1.1 while they are idle, and those of HTTP/2 for as long as they take
/// requests. One is dropped as soon as its server closes it or, in HTTP/1.1, sends anything.
class Pool final : private Listener {
 public:
  static constexpr size_t kMaxIdle = 128;
  static constexpr std::chrono::seconds kIdleTime{30};

  Pool(Loop& loop, const Clock& clock) : loop_(loop), clock_(clock) {}

  /// A stream on a shared connection to `origin`, else the most recently used idle one, reporting to `listener`; or
  /// null, and then only the newest kMaxIdle idle ones stay.
  std::unique_ptr<Upstream> take(const Origin& origin, Listener& listener);

  /// Takes a new connection whose server has chosen HTTP/2, and gives a stream on it. Unless `must_use` it, it is
  /// dropped in favour of one that was made meanwhile.
  std::unique_ptr<Upstream> share(const Origin& origin, Http2Commons& commons, std::unique_ptr<Stream> connection,
                                  Listener& listener, bool must_use);

  /// Keeps the connection if it can be used again.
  void give(const Origin& origin, std::unique_ptr<Upstream> upstream);

  void clear();

 private:
  struct Idle {
    Origin origin;
    std::unique_ptr<ClientConnection> connection;
    Uptime expiry;
  };

  struct Shared {
    Origin origin;
    std::shared_ptr<Http2Client> connection;
  };

  std::unique_ptr<Upstream> take_shared(const Origin& origin, Listener& listener);
  void drop_spent_shared();
  void on_ready() override;
  void sweep_later();

  Loop& loop_;
  const Clock& clock_;
  std::vector<Idle> idle_;  ///< Oldest first.
  std::vector<Shared> shared_;
  std::optional<Loop::Timer> sweep_;
};

}  // namespace sandboxctl::http
