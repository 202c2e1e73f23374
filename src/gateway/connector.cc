#include "gateway/connector.h"

#include "gateway/refusals.h"

namespace sandboxctl::gateway {

using decide::Reason;

Connector::Connector(Services& services, const http::Origin& origin, http::Listener& listener)
    : services_(services),
      origin_(origin),
      listener_(listener),
      dialler_(services, origin.host, origin.port, origin.tls ? Dialler::Traffic::kOther : Dialler::Traffic::kPlainHttp,
               listener) {}

decide::Decision<std::unique_ptr<http::ClientConnection>> Connector::poll() {
  if (Fd socket = TRY(dialler_.poll())) {
    connection_ = std::make_unique<http::ClientConnection>(services_.loop, std::move(socket), listener_);
  }
  if (!connection_ || (origin_.tls && !TRY(shake_hands(connection_->stream())))) return nullptr;
  // Only now, so that a busy budget cannot make a handshake miss its deadline.
  if (services_.bandwidth) connection_->stream().set_bandwidth(*services_.bandwidth);
  return std::move(connection_);
}

decide::Decision<bool> Connector::shake_hands(http::Stream& stream) {
  const auto failure = [](Reason reason, std::string message, std::string remedy = {}) {
    return std::unexpected(built_in(reason, std::move(message), std::move(remedy)));
  };
  const std::string& host = origin_.host.str();
  if (!stream.is_tls()) {
    auto session = services_.tls_client.new_session(origin_.host);
    if (!session) {
      return failure(Reason::kUpstreamCertificate, strf("TLS with {} cannot start: {}.", host, session.error().message),
                     "Ask the operator to check SSL_CERT_FILE and network.upstream.tls.");
    }
    if (origin_.offers_http2) http::offer_http2(*session);
    stream.start_tls(std::move(*session));
  }

  const auto complete = stream.handshake();
  if (complete) return *complete;
  const auto& [kind, words] = complete.error();
  using Fault = http::Stream::HandshakeFault::Kind;
  if (kind == Fault::kCertificate) {
    return failure(Reason::kUpstreamCertificate, strf("The certificate of {} is refused: {}.", host, words),
                   "If a private authority signs it, ask the operator to name that authority in network.upstream.tls, "
                   "or in SSL_CERT_FILE on the host.");
  }
  return failure(kind == Fault::kClosed ? Reason::kUpstreamClosed : Reason::kUpstreamProtocol,
                 strf("TLS with {} failed: {}.", host, words), std::string(kClientCertificateRemedy));
}

}  // namespace sandboxctl::gateway
