#pragma once

#include "http/tls.h"

namespace sandboxctl::relay {

/// TLS 1.3 with an external pre-shared key and a fresh key exchange (RFC 8446, section 2.2), and no certificate. A
/// handshake succeeds only if both sides have the key.
class SharedKeyTls {
 public:
  enum class Side { kClient, kServer };

  /// It starts OpenSSL, which reads files.
  static Result<std::unique_ptr<SharedKeyTls>> make(Secret key);

  /// It must not outlive this.
  Result<http::TlsSession> new_session(Side side) const;

 private:
  explicit SharedKeyTls(Secret key) : key_(std::move(key)) {}

  Secret key_;
  std::unique_ptr<ssl_ctx_st, http::TlsDeleter> client_;
  std::unique_ptr<ssl_ctx_st, http::TlsDeleter> server_;
};

}  // namespace sandboxctl::relay
