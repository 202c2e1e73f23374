#include "mint/https.h"

#include <array>

#include "http/client_connection.h"
#include "http/opening.h"
#include "http/service_addresses.h"

namespace sandboxctl::mint {
namespace {

class HttpsCall final : private http::Opening::Observer, private http::Listener {
 public:
  HttpsCall(const Config& config, const policy::ServiceUrl& url, const Request& request)
      : config_(config), url_(url), request_(request), tls_(config.upstream.roots, config.upstream.tls) {}

  Result<Reply> run() {
    const http::Loop::Timer deadline = loop_.after(config_.patience, [this] {
      finish(fail(strf("the service gave no answer within {} seconds",
                       std::chrono::round<std::chrono::seconds>(config_.patience).count())));
    });
    const http::Opening opening(
        loop_, resolver_, config_.upstream.proxies,
        {.place = url_.host(), .port = url_.port(), .proxy_resolves_names = config_.proxy_resolves_names}, *this);
    loop_.run();
    TRY(outcome_.value_or(fail("the call was not finished")));
    return std::move(reply_);
  }

 private:
  std::vector<names::ApprovedAddress> approve(const std::vector<names::IpAddress>& addresses) override {
    auto approved = http::service_addresses(addresses);
    if (approved.empty()) finish(fail("the service's name resolves to a cloud metadata address"));
    return approved;
  }

  void on_opened(Result<Fd, http::Opening::Fault> socket) override {
    if (!socket) return finish(fail("the service is out of reach: " + socket.error().words));
    auto session = tls_.new_session(url_.host());
    if (!session) return finish(fail("the service cannot be verified: the host's roots of trust did not load"));
    connection_.emplace(loop_, std::move(*socket), static_cast<Listener&>(*this));
    connection_->stream().start_tls(std::move(*session));
    on_ready();
  }

  void on_ready() override {
    if (outcome_) return;
    const Result<bool> ended = advance();
    if (!ended) return finish(Failure(ended.error()));
    if (*ended) finish({});
  }

  /// Whether the reply has ended.
  Result<bool> advance() {
    CHECK(connection_.has_value());
    http::ClientConnection& connection = *connection_;
    if (!sent_) {
      const auto verified = connection.stream().handshake();
      if (!verified) {
        const bool certificate = verified.error().kind == http::Stream::HandshakeFault::Kind::kCertificate;
        return fail((certificate ? "the service's certificate is refused: " : "TLS with the service failed: ") +
                    verified.error().words);
      }
      if (!*verified) return false;
      connection.send_head(request_.head);
      connection.send_data(request_.body);
      connection.send_end();
      sent_ = true;
    }
    connection.flush();  // A service that has stopped reading may still say why.
    return read_reply(connection);
  }

  Result<bool> read_reply(http::ClientConnection& connection) {
    using enum http::Event::Kind;
    for (;;) {
      const http::Event event = connection.read();
      switch (event.kind) {
        case kNothing: return false;
        case kHead: reply_.status = connection.response().status; break;
        case kData:
          reply_.body += event.data;
          if (reply_.body.size() <= kMaxReplyBytes) break;
          return fail(strf("the service's reply is longer than {} bytes", kMaxReplyBytes));
        case kEnd: return true;
        case kMalformed:
        case kTooLarge: return fail("the service's reply is not HTTP/1.1");
        default: return fail("the service closed the connection before the end of its reply");
      }
    }
  }

  void finish(Result<> outcome) {
    if (!outcome_) outcome_ = std::move(outcome);
    loop_.stop();
  }

  const Config& config_;
  const policy::ServiceUrl& url_;
  const Request& request_;
  http::Loop loop_;
  http::Resolver resolver_{loop_};
  http::TlsClient tls_;
  std::optional<http::ClientConnection> connection_;
  bool sent_ = false;
  Reply reply_;
  std::optional<Result<>> outcome_;
};

}  // namespace

Result<Reply> call_over_https(const Config& config, const policy::ServiceUrl& url, const Request& request) {
  return HttpsCall(config, url, request).run();
}

}  // namespace sandboxctl::mint
