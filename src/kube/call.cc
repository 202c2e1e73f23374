#include "kube/call.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "http/service_addresses.h"

namespace sandboxctl::kube {
namespace {

/// Not http::TlsClient, since an API server is often known by its address, and a client's certificate may rotate.
Result<http::TlsSession> session_for(const Server& server, const Credential& credential) {
  const auto failure = [] { return fail("cannot start TLS: " + http::take_tls_error()); };
  const std::unique_ptr<SSL_CTX, http::TlsDeleter> context(SSL_CTX_new(TLS_client_method()));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1) return failure();
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  Result<> loaded;
  if (!server.authorities.empty()) {
    loaded = http::trust_only(*context, server.authorities);
  } else if (SSL_CTX_load_verify_dir(context.get(), X509_get_default_cert_dir()) != 1) {
    return failure();
  }
  if (loaded && !credential.key.empty())
    loaded = http::use_client_certificate(*context, credential.chain, credential.key);
  if (!loaded) return fail_within("the kubeconfig", loaded.error());

  http::TlsSession session(SSL_new(context.get()));
  if (!session) return failure();
  if (const auto* name = std::get_if<names::HostName>(&server.known_as)) {
    const char* text = name->str().c_str();
    if (SSL_set_tlsext_host_name(session.get(), text) != 1 || SSL_set1_host(session.get(), text) != 1) return failure();
  } else if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()),
                                           std::get<names::IpAddress>(server.known_as).str().c_str()) != 1) {
    return failure();
  }
  SSL_set_connect_state(session.get());
  return session;
}

}  // namespace

Call::Call(http::Loop& loop, const Server& server, Deadline deadline, int cancel)
    : loop_(loop), server_(server), deadline_(loop.after(deadline - std::chrono::steady_clock::now(), [this] {
        interrupt({"the API server did not answer in time", {}, ETIMEDOUT});
      })) {
  if (cancel >= 0) cancel_ = loop.watch(cancel, [this] { interrupt({"the run has ended", {}, ECANCELED}); });
}

void Call::interrupt(Error why) {
  if (!interruption_) interruption_ = std::move(why);
  loop_.stop();
}

Result<> Call::wait() {
  if (!interruption_) loop_.run();
  return interruption_ ? Failure(*interruption_) : Result<>();
}

std::vector<names::ApprovedAddress> Call::approve(const std::vector<names::IpAddress>& addresses) {
  return http::service_addresses(addresses);
}

void Call::on_opened(Result<Fd, http::Opening::Fault> socket) {
  if (!socket) {
    return interrupt({strf("the API server at {} is out of reach: {}", http::authority_of(server_.place, server_.port),
                           socket.error().words),
                      "check the kubeconfig's context, with `kubectl cluster-info`", EHOSTUNREACH});
  }
  connection_.emplace(loop_, std::move(*socket), static_cast<Listener&>(*this));
  loop_.stop();
}

Result<> Call::send(http::RequestHead head, std::string_view body, const Credential& credential) {
  http::TlsSession session = TRY(session_for(server_, credential));
  {
    http::Resolver resolver(loop_);
    const http::Opening opening(loop_, resolver, server_.proxies, {.place = server_.place, .port = server_.port},
                                *this);
    while (!connection_) TRY(wait());
  }
  connection_->stream().start_tls(std::move(session));
  for (;;) {
    const auto verified = connection_->stream().handshake();
    if (!verified) return fail("TLS with the API server failed: " + verified.error().words);
    if (*verified) break;
    TRY(wait());
  }
  head.target.insert(0, server_.path);
  head.headers.push_back({"Host", http::authority_of(server_.place, server_.port)});
  head.headers.push_back({"User-Agent", "sandboxctl"});
  if (!credential.token.empty())
    head.headers.push_back({"Authorization", strf("Bearer {}", credential.token.reveal())});
  if (!body.empty()) head.body = {true, body.size()};
  connection_->send_head(head);
  connection_->send_data(body);
  connection_->send_end();
  do {
    TRY(next_event());
  } while (reply().status < 200 && reply().status != 101);
  return {};
}

Result<http::Event> Call::next_event() {
  using enum http::Event::Kind;
  for (;;) {
    connection_->flush();  // A server that has stopped reading may still say why.
    const http::Event event = connection_->read();
    if (event.kind == kHead || event.kind == kEnd || (event.kind == kData && !event.data.empty())) return event;
    if (event.kind == kMalformed || event.kind == kTooLarge) return fail("the API server's reply is not HTTP/1.1");
    if (event.kind == kData) continue;
    if (event.kind != kNothing) return Failure(Error{"the API server closed the connection", {}, EPIPE});
    TRY(wait());
  }
}

Result<std::string_view> Call::read() {
  const http::Event event = TRY(next_event());
  return event.kind == http::Event::Kind::kData ? event.data : std::string_view();
}

}  // namespace sandboxctl::kube
