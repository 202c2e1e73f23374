#include "audit/signature.h"

#include <sodium/core.h>
#include <sodium/crypto_sign_ed25519.h>

#include "base/base64.h"
#include "base/text.h"

namespace sandboxctl::audit {
namespace {

constexpr std::string_view kPemOpening = "-----BEGIN PUBLIC KEY-----";
constexpr std::string_view kPemClosing = "-----END PUBLIC KEY-----";

/// DER has one spelling for an Ed25519 SubjectPublicKeyInfo: these bytes and then the key (RFC 8410, section 4).
constexpr std::string_view kKeyInfoOpening{"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12};

const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* unsigned_buffer(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string signed_text(Claim claim, const RunId& run, const Position& position) {
  return strf("sandboxctl audit 1 {} {} {} {}", claim == Claim::kEnd ? "end" : "checkpoint", run.str(),
              position.sequence, position.hash.str());
}

std::string document_text(std::string_view kind, const Digest& document) {
  return strf("sandboxctl document {} {}", kind, document.str());
}

Secret pair_from(const Secret& seed) {
  CHECK(sodium_init() >= 0 && seed.reveal().size() == crypto_sign_ed25519_SEEDBYTES);
  std::string key(crypto_sign_ed25519_PUBLICKEYBYTES, '\0');
  std::string pair(crypto_sign_ed25519_SECRETKEYBYTES, '\0');
  CHECK(crypto_sign_ed25519_seed_keypair(unsigned_buffer(key), unsigned_buffer(pair), unsigned_data(seed.reveal())) ==
        0);
  return Secret::take(pair);
}

}  // namespace

Result<PublicKey> PublicKey::from_pem(std::string_view pem) {
  const Failure unfit = fail("it is not an Ed25519 public key in PEM form");
  const size_t opening = pem.find(kPemOpening);
  if (opening == std::string_view::npos) return unfit;
  pem.remove_prefix(opening + kPemOpening.size());
  const size_t closing = pem.find(kPemClosing);
  const std::string info = decode_base64(pem.substr(0, closing)).value_or("");
  if (closing == std::string_view::npos || !info.starts_with(kKeyInfoOpening) ||
      info.size() != kKeyInfoOpening.size() + crypto_sign_ed25519_PUBLICKEYBYTES) {
    return unfit;
  }
  CHECK(sodium_init() >= 0);
  return PublicKey(info.substr(kKeyInfoOpening.size()));
}

std::string PublicKey::hex() const { return to_hex(bytes_); }

std::string PublicKey::pem() const {
  return strf("{}\n{}\n{}\n", kPemOpening, encode_base64(std::string(kKeyInfoOpening) + bytes_), kPemClosing);
}

bool PublicKey::signed_it(Claim claim, const RunId& run, const Position& position, std::string_view signature) const {
  return signed_bytes(signed_text(claim, run, position), from_hex(signature).value_or(""));
}

bool PublicKey::signed_document(std::string_view kind, const Digest& document, std::string_view signature) const {
  return signed_bytes(document_text(kind, document), signature);
}

bool PublicKey::signed_bytes(std::string_view text, std::string_view signature) const {
  return signature.size() == crypto_sign_ed25519_BYTES &&
         crypto_sign_ed25519_verify_detached(unsigned_data(signature), unsigned_data(text), text.size(),
                                             unsigned_data(bytes_)) == 0;
}

Signer::Signer(const Secret& seed)
    : pair_(pair_from(seed)), public_key_(std::string(pair_.reveal().substr(crypto_sign_ed25519_SEEDBYTES))) {}

std::string Signer::sign(Claim claim, const RunId& run, const Position& position) const {
  return to_hex(sign_bytes(signed_text(claim, run, position)));
}

std::string Signer::sign_document(std::string_view kind, const Digest& document) const {
  return sign_bytes(document_text(kind, document));
}

std::string Signer::sign_bytes(std::string_view text) const {
  std::string signature(crypto_sign_ed25519_BYTES, '\0');
  CHECK(crypto_sign_ed25519_detached(unsigned_buffer(signature), nullptr, unsigned_data(text), text.size(),
                                     unsigned_data(pair_.reveal())) == 0);
  return signature;
}

}  // namespace sandboxctl::audit
