#include "audit/signature.h"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "audit/keys.h"
#include "base/text.h"

namespace sandboxctl::audit {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using SigningContext = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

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

}  // namespace

void KeyDeleter::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }

Result<PublicKey> PublicKey::adopt(EVP_PKEY* key) {
  PublicKey adopted;
  adopted.key_.reset(key);
  std::string raw(32, '\0');
  size_t size = raw.size();
  if (key == nullptr || EVP_PKEY_is_a(key, "ED25519") != 1 ||
      EVP_PKEY_get_raw_public_key(key, unsigned_buffer(raw), &size) != 1) {
    return fail("it is not an Ed25519 public key in PEM form");
  }
  adopted.hex_ = to_hex(raw);
  return adopted;
}

Result<PublicKey> PublicKey::from_pem(std::string_view pem) {
  const Bio in(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Given an encrypted private key, OpenSSL would otherwise ask the terminal for its password.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return adopt(in ? PEM_read_bio_PUBKEY(in.get(), nullptr, no_password, nullptr) : nullptr);
}

Result<PublicKey> PublicKey::from_seed(const Secret& seed) {
  auto key = adopt(
      EVP_PKEY_new_raw_private_key_ex(nullptr, "ED25519", nullptr, unsigned_data(seed.reveal()), seed.reveal().size()));
  if (!key) return fail("OpenSSL cannot make an Ed25519 key");
  return key;
}

Result<std::string> PublicKey::pem() const {
  const Bio out(BIO_new(BIO_s_mem()), BIO_free);
  if (!out || PEM_write_bio_PUBKEY(out.get(), key_.get()) != 1) return fail("OpenSSL cannot encode the public key");
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return std::string(text, static_cast<size_t>(size));
}

bool PublicKey::signed_it(Claim claim, const RunId& run, const Position& position, std::string_view signature) const {
  return signed_bytes(signed_text(claim, run, position), from_hex(signature).value_or(""));
}

bool PublicKey::signed_document(std::string_view kind, const Digest& document, std::string_view signature) const {
  return signed_bytes(document_text(kind, document), signature);
}

bool PublicKey::signed_bytes(std::string_view text, std::string_view signature) const {
  const SigningContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return context && EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
         EVP_DigestVerify(context.get(), unsigned_data(signature), signature.size(), unsigned_data(text),
                          text.size()) == 1;
}

void Signer::warm_up() {
  std::call_once(once_, [&] {
    // Reading openssl.cnf is two fifths of the start-up, and freeing OpenSSL's tables would delay the exit.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
    key_ = PublicKey::from_seed(seed_);
    // That file is only a convenience: verifying on this machine starts from the seed.
    if (key_) std::ignore = export_public_key(keys_.get(), *key_);
  });
}

Result<const PublicKey*> Signer::public_key() {
  warm_up();
  if (!key_) return Failure(key_.error());
  return &*key_;
}

Result<std::string> Signer::key_hex() { return TRY(public_key())->hex(); }

Result<std::string> Signer::sign(Claim claim, const RunId& run, const Position& position) {
  return to_hex(TRY(sign_bytes(signed_text(claim, run, position))));
}

Result<std::string> Signer::sign_document(std::string_view kind, const Digest& document) {
  return sign_bytes(document_text(kind, document));
}

Result<std::string> Signer::sign_bytes(std::string_view text) {
  TRY(public_key());
  std::string signature(64, '\0');
  size_t size = signature.size();
  const SigningContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!context || EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_->key_.get()) != 1 ||
      EVP_DigestSign(context.get(), unsigned_buffer(signature), &size, unsigned_data(text), text.size()) != 1) {
    return fail("OpenSSL cannot sign with the audit key");
  }
  return signature;
}

}  // namespace sandboxctl::audit
