#include "front/door.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>

#include "http/host_tls.h"

namespace sandboxctl::front {
namespace {

constexpr std::chrono::milliseconds kLookInterval{20};

int choose_http_1_1(SSL*, const unsigned char** chosen, unsigned char* chosen_size, const unsigned char* offer,
                    unsigned offer_size, void*) {
  static constexpr unsigned char kOurs[] = "\x08http/1.1";
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, kOurs, sizeof kOurs - 1,
                                          offer, offer_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/// The loader names the keys of a policy, and here the files came by flags.
Error with_flags_named(Error error) {
  for (const auto& [key, flag] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"its client_certificate", "--tls-cert"}, {"its client_key", "--tls-key"}}) {
    if (const size_t at = error.message.find(key); at != std::string::npos) error.message.replace(at, key.size(), flag);
  }
  return error;
}

/// A client whose machine vanishes would otherwise hold a silent stream open for ever.
void keep_alive(int socket) {
  const int on = 1;
  const int idle_seconds = 60;
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
}

void turn_away(int socket) {
  constexpr std::string_view kBody =
      R"({"code":429,"error_code":"too_many_connections","message":"the server has too many connections; try again"})";
  const std::string reply = strf(
      "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      kBody.size(), kBody);
  std::ignore = send(socket, reply.data(), reply.size(), MSG_NOSIGNAL);
}

}  // namespace

Result<> Door::use_tls(const api::TlsIdentity& identity) {
  std::unique_ptr<SSL_CTX, http::TlsDeleter> context(SSL_CTX_new(TLS_server_method()));
  if (!context || (SSL_CTX_get_min_proto_version(context.get()) < TLS1_2_VERSION &&
                   SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1)) {
    return fail("cannot start TLS: " + http::take_tls_error());
  }
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_alpn_select_cb(context.get(), choose_http_1_1, nullptr);
  if (const auto used = http::use_client_certificate(*context, identity.chain, identity.key); !used) {
    return Failure(with_flags_named(used.error()));
  }
  tls_ = std::move(context);
  return {};
}

void Door::listen(Fd socket, Source source) {
  Listening& listening = listening_.emplace_back(std::move(socket), source);
  listening.watch = front_.loop().watch(listening.socket.get(), [this, &listening] { accept_clients(listening); });
}

void Door::accept_clients(Listening& listening) {
  constexpr int kClientsAtOnce = 16;
  for (int count = 0; count < kClientsAtOnce; ++count) {
    Fd socket(accept4(listening.socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket) {
      admit(std::move(socket), listening.source);
    } else if (errno == EAGAIN) {
      return;
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
      // The client stays in the kernel's queue, so the socket stays readable.
      make_room();
      listening.watch.want(false, false);
      listening.rest = front_.loop().after(kLookInterval, [&listening] { listening.watch.want(true, false); });
      return;
    }
  }
}

void Door::admit(Fd socket, Source source) {
  const bool needs_tls = tls_ && source != Source::kReplica;
  if (connections_.size() >= front_.settings().max_connections && !make_room()) {
    if (!needs_tls) turn_away(socket.get());
    return;
  }
  http::TlsSession session;
  if (needs_tls) {
    session.reset(SSL_new(tls_.get()));
    if (!session) return;
    SSL_set_accept_state(session.get());
  }
  keep_alive(socket.get());
  const auto place = connections_.emplace(connections_.end());
  place->emplace(front_, std::move(socket), std::move(session), source, [this, place] { connections_.erase(place); });
}

// It takes no key to ask for public pages and leave them unread, so that must not hold a place either.
bool Door::make_room() {
  for (const auto since : {&Connection::idle_since, &Connection::answered_since}) {
    const auto age = [&](const auto& connection) { return std::invoke(since, *connection).value_or(Uptime::max()); };
    const auto idlest = std::ranges::min_element(connections_, {}, age);
    if (idlest == connections_.end() || age(*idlest) == Uptime::max()) continue;
    connections_.erase(idlest);
    return true;
  }
  return false;
}

void Door::close() {
  constexpr int kLooks = 50;
  listening_.clear();
  stop_when_idle(kLooks);
}

void Door::stop_when_idle(int looks_left) {
  const auto is_idle = [](const auto& connection) { return connection->idle_since().has_value(); };
  if (looks_left == 0 || std::ranges::all_of(connections_, is_idle)) return front_.loop().stop();
  closing_ = front_.loop().after(kLookInterval, [this, looks_left] { stop_when_idle(looks_left - 1); });
}

}  // namespace sandboxctl::front
