#include "mint/jwt.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <memory>

#include "base/base64.h"
#include "base/text.h"

namespace sandboxctl::mint {
namespace {

std::string to_base64url(std::string_view bytes) {
  std::string text = encode_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

/// Empty if it is not that.
std::string from_base64url(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  return decode_base64(text).value_or("");
}

/// A key that is kept in a variable often has its line breaks written as `\n`.
std::string with_real_line_breaks(std::string pem) {
  for (size_t at = pem.find("\\n"); at != std::string::npos; at = pem.find("\\n", at)) pem.replace(at, 2, "\n");
  return pem;
}

int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

Result<std::string> signed_jwt(const boost::json::object& claims, const Secret& pem) {
  const std::string key_text = with_real_line_breaks(std::string(pem.reveal()));
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(key_text.data(), static_cast<int>(key_text.size())), BIO_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      input ? PEM_read_bio_PrivateKey(input.get(), nullptr, no_passphrase, nullptr) : nullptr, EVP_PKEY_free);
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1) return fail("the private key is not an RSA key in PEM");

  const std::string text =
      strf("{}.{}", to_base64url(R"({"alg":"RS256","typ":"JWT"})"), to_base64url(boost::json::serialize(claims)));
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(static_cast<size_t>(EVP_PKEY_get_size(key.get())), '\0');
  size_t size = signature.size();
  if (!signer || EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    return fail("the private key cannot sign");
  }
  return strf("{}.{}", text, to_base64url(signature.substr(0, size)));
}

std::optional<std::chrono::milliseconds> jwt_expiry(std::string_view token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3) return std::nullopt;
  const auto claims = object_in(from_base64url(std::string(parts[1])));
  return claims ? seconds_in(*claims, "exp").value_or(std::nullopt) : std::nullopt;
}

}  // namespace sandboxctl::mint
