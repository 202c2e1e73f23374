#include "relay/shared_key.h"

#include <openssl/ssl.h>

namespace sandboxctl::relay {
namespace {

/// With the version of what fronts say to each other, so that releases which differ in that do not connect.
constexpr std::string_view kIdentity = "sandboxctl-replica-1";

unsigned copy_key(SSL* session, unsigned char* into, unsigned room) {
  const std::string_view key = static_cast<const Secret*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)))->reveal();
  return key.size() <= room ? static_cast<unsigned>(key.copy(reinterpret_cast<char*>(into), room)) : 0;
}

unsigned offer_key(SSL* session, const char* /*hint*/, char* identity, unsigned identity_room, unsigned char* key,
                   unsigned key_room) {
  if (kIdentity.size() >= identity_room) return 0;
  identity[kIdentity.copy(identity, identity_room)] = '\0';
  return copy_key(session, key, key_room);
}

unsigned find_key(SSL* session, const char* identity, unsigned char* key, unsigned key_room) {
  return identity != nullptr && identity == kIdentity ? copy_key(session, key, key_room) : 0;
}

Failure tls_failure() { return fail("cannot start TLS: " + http::take_tls_error()); }

// The callbacks above give a key for SHA-256, so the suite has that.
Result<std::unique_ptr<SSL_CTX, http::TlsDeleter>> context_for(const SSL_METHOD* method, Secret& key) {
  std::unique_ptr<SSL_CTX, http::TlsDeleter> context(SSL_CTX_new(method));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") != 1 ||
      SSL_CTX_set_app_data(context.get(), &key) != 1) {
    return tls_failure();
  }
  SSL_CTX_clear_options(context.get(), SSL_OP_ALLOW_NO_DHE_KEX);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  return context;
}

}  // namespace

Result<std::unique_ptr<SharedKeyTls>> SharedKeyTls::make(Secret key) {
  std::unique_ptr<SharedKeyTls> made(new SharedKeyTls(std::move(key)));
  made->client_ = TRY(context_for(TLS_client_method(), made->key_));
  made->server_ = TRY(context_for(TLS_server_method(), made->key_));
  SSL_CTX_set_psk_client_callback(made->client_.get(), offer_key);
  SSL_CTX_set_psk_server_callback(made->server_.get(), find_key);
  // A server may pass the key over and show a certificate instead. None will do.
  SSL_CTX_set_verify(made->client_.get(), SSL_VERIFY_PEER, [](int, X509_STORE_CTX*) { return 0; });
  return made;
}

Result<http::TlsSession> SharedKeyTls::new_session(Side side) const {
  http::TlsSession session(SSL_new((side == Side::kClient ? client_ : server_).get()));
  if (!session) return tls_failure();
  side == Side::kClient ? SSL_set_connect_state(session.get()) : SSL_set_accept_state(session.get());
  return session;
}

}  // namespace sandboxctl::relay
