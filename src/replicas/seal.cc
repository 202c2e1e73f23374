#include "replicas/seal.h"

#include <sodium/core.h>
#include <sodium/crypto_aead_xchacha20poly1305.h>

#include "base/base64.h"
#include "base/random.h"
#include "base/text.h"
#include "replicas/format.h"

namespace sandboxctl::replicas {
namespace {

constexpr size_t kNonceBytes = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr size_t kTagBytes = crypto_aead_xchacha20poly1305_ietf_ABYTES;
constexpr size_t kVolumeDigits = 8;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string context_of(std::string_view name) { return strf("{} {}", kFormat, name); }

}  // namespace

Seal::Seal(const audit::KeyedHash& shared_key)
    : key_(shared_key.of("records").bytes()), volume_(shared_key.of("volume").str().substr(0, kVolumeDigits)) {
  CHECK(sodium_init() >= 0 && key_.reveal().size() == crypto_aead_xchacha20poly1305_ietf_KEYBYTES);
}

std::string Seal::close_bytes(std::string_view name, std::string_view bytes) const {
  const std::string context = context_of(name);
  const std::string nonce = random_bytes(kNonceBytes);
  std::string cipher(bytes.size() + kTagBytes, '\0');
  CHECK(crypto_aead_xchacha20poly1305_ietf_encrypt(reinterpret_cast<unsigned char*>(cipher.data()), nullptr,
                                                   bytes_of(bytes), bytes.size(), bytes_of(context), context.size(),
                                                   nullptr, bytes_of(nonce), bytes_of(key_.reveal())) == 0);
  return strf("{}.{}.{}", kFormat, volume_, encode_base64(nonce + cipher));
}

Result<std::string> Seal::open_bytes(std::string_view name, std::string_view text) const {
  const auto damaged = [&] { return fail(strf("the record {:.100} is damaged", name), "delete that ConfigMap"); };
  const auto parts = split(text, '.');
  const auto format = parse_integer<uint32_t>(parts[0]);
  if (format && *format != kFormat) {
    return Failure(
        Error{strf("the record {:.100} is in format {}, and this sandboxctl knows {}", name, *format, kFormat),
              "use the newer sandboxctl that wrote it", EPROTO});
  }
  if (!format || parts.size() != 3) return damaged();
  if (parts[1] != volume_) {
    return Failure(Error{strf("the record {:.100} was written with another state directory's tokens.key", name),
                         "give every replica the same volume as SANDBOXCTL_HOME", EPROTO});
  }
  const std::string sealed = decode_base64(parts[2]).value_or("");
  if (sealed.size() < kNonceBytes + kTagBytes) return damaged();
  const std::string_view cipher = std::string_view(sealed).substr(kNonceBytes);
  const std::string context = context_of(name);
  std::string bytes(cipher.size() - kTagBytes, '\0');
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(reinterpret_cast<unsigned char*>(bytes.data()), nullptr, nullptr,
                                                 bytes_of(cipher), cipher.size(), bytes_of(context), context.size(),
                                                 bytes_of(sealed), bytes_of(key_.reveal())) != 0) {
    return damaged();
  }
  return bytes;
}

}  // namespace sandboxctl::replicas
