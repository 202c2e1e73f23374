#pragma once

/// Ed25519 signatures on places in a run's chain, and on other documents of a state directory. They are
/// libsodium's: loading and starting OpenSSL for them would be a fifth of a run's start.

#include <string>

#include "audit/record.h"
#include "base/secret.h"

namespace sandboxctl::audit {

/// What a signature says of a position. It is part of the signed text, so one kind cannot pass as the other.
enum class Claim { kCheckpoint, kEnd };

class PublicKey {
 public:
  /// From a PEM "PUBLIC KEY" block.
  static Result<PublicKey> from_pem(std::string_view pem);

  std::string hex() const;
  std::string pem() const;

  /// Whether `signature`, in hex, is this key's on that claim.
  bool signed_it(Claim claim, const RunId& run, const Position& position, std::string_view signature) const;

  /// Whether the 64 bytes of `signature` are what Signer::sign_document() gives with this key.
  bool signed_document(std::string_view kind, const Digest& document, std::string_view signature) const;

 private:
  friend class Signer;
  explicit PublicKey(std::string bytes) : bytes_(std::move(bytes)) {}
  bool signed_bytes(std::string_view text, std::string_view signature) const;

  std::string bytes_;
};

/// Signs for one state directory. Thread-safe.
class Signer {
 public:
  /// `seed` has 32 bytes.
  explicit Signer(const Secret& seed);

  const PublicKey& public_key() const { return public_key_; }

  /// The signature, in hex.
  std::string sign(Claim claim, const RunId& run, const Position& position) const;

  /// The 64 bytes of a signature on something other than a log. One `kind` cannot pass as another.
  std::string sign_document(std::string_view kind, const Digest& document) const;

 private:
  std::string sign_bytes(std::string_view text) const;

  Secret pair_;  // The seed, and then the public key.
  PublicKey public_key_;
};

}  // namespace sandboxctl::audit
