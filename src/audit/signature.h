#pragma once

/// Ed25519 signatures on places in a run's chain, and on other documents of a state directory.

#include <memory>
#include <mutex>
#include <string>

#include "audit/record.h"
#include "base/fd.h"

using EVP_PKEY = struct evp_pkey_st;

namespace sandboxctl::audit {

/// What a signature says of a position. It is part of the signed text, so one kind cannot pass as the other.
enum class Claim { kCheckpoint, kEnd };

struct KeyDeleter {
  void operator()(EVP_PKEY* key) const;
};

class PublicKey {
 public:
  /// From a PEM "PUBLIC KEY" block.
  static Result<PublicKey> from_pem(std::string_view pem);
  static Result<PublicKey> from_seed(const Secret& seed);

  const std::string& hex() const { return hex_; }
  Result<std::string> pem() const;

  /// Whether `signature`, in hex, is this key's on that claim.
  bool signed_it(Claim claim, const RunId& run, const Position& position, std::string_view signature) const;

  /// Whether the 64 bytes of `signature` are what Signer::sign_document() gives with this key.
  bool signed_document(std::string_view kind, const Digest& document, std::string_view signature) const;

 private:
  friend class Signer;
  static Result<PublicKey> adopt(EVP_PKEY* key);
  bool signed_bytes(std::string_view text, std::string_view signature) const;

  std::unique_ptr<EVP_PKEY, KeyDeleter> key_;  // After from_seed(), the private half too.
  std::string hex_;
};

/// Signs for one state directory. It touches OpenSSL only when first used. Thread-safe.
class Signer {
 public:
  /// `keys` is the folder in which to leave the public key, for those who verify elsewhere.
  Signer(Secret seed, Fd keys) : seed_(std::move(seed)), keys_(std::move(keys)) {}

  void warm_up();
  Result<std::string> key_hex();

  /// The signature, in hex.
  Result<std::string> sign(Claim claim, const RunId& run, const Position& position);

  /// The 64 bytes of a signature on something other than a log. One `kind` cannot pass as another.
  Result<std::string> sign_document(std::string_view kind, const Digest& document);
  Result<const PublicKey*> public_key();

 private:
  Result<std::string> sign_bytes(std::string_view text);

  Secret seed_;
  Fd keys_;
  std::once_flag once_;
  Result<PublicKey> key_;
};

}  // namespace sandboxctl::audit
