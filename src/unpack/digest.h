#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>

#include "base/text.h"
#include "images/protocol.h"

namespace sandboxctl::unpack {

class Digest {
 public:
  Digest() { CHECK(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1); }

  void add(std::string_view bytes) { CHECK(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1); }

  /// "sha256:HEX". Call it once.
  std::string finish() {
    std::string sum(32, '\0');
    CHECK(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(sum.data()), nullptr) == 1);
    return std::string(images::kDigestPrefix) + to_hex(sum);
  }

  static std::string of(std::string_view bytes) {
    Digest digest;
    digest.add(bytes);
    return digest.finish();
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace sandboxctl::unpack
