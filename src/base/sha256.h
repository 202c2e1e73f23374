#pragma once

#include <openssl/sha.h>

#include <string>
#include <string_view>

#include "base/result.h"

namespace sandboxctl {

/// The 32 bytes of the hash. It uses OpenSSL's low-level calls, which are all that `sandboxctl` has of that library.
/// Inline, so that a program that hashes nothing links none of it.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
inline std::string sha256_of(std::string_view bytes) {
  SHA256_CTX state;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  CHECK(SHA256_Init(&state) == 1 && SHA256_Update(&state, bytes.data(), bytes.size()) == 1 &&
        SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &state) == 1);
  return digest;
}
#pragma GCC diagnostic pop

}  // namespace sandboxctl
