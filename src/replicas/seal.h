#pragma once

#include "audit/digest.h"
#include "base/wire.h"

namespace sandboxctl::replicas {

/// Encrypts and authenticates records, with XChaCha20-Poly1305 under a key that is only on the shared volume. So the
/// cluster, and a clerk that was taken over, can neither read a record, make one, nor give it another's name.
///
/// A sealed record is FORMAT.VOLUME.TEXT, where VOLUME tells which key it was and TEXT is nonce and cipher, in base64.
class Seal {
 public:
  explicit Seal(const audit::KeyedHash& shared_key);

  template <typename Record>
  std::string close(std::string_view name, const Record& record) const {
    return close_bytes(name, wire::encode(record));
  }

  /// Fails with EPROTO for a record in another format, or from another volume.
  template <typename Record>
  Result<Record> open(std::string_view name, std::string_view text) const {
    return wire::decode<Record>(TRY(open_bytes(name, text)));
  }

 private:
  std::string close_bytes(std::string_view name, std::string_view bytes) const;
  Result<std::string> open_bytes(std::string_view name, std::string_view text) const;

  Secret key_;
  std::string volume_;
};

}  // namespace sandboxctl::replicas
