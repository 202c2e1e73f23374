#pragma once

/// The keys whose bundles a tenant takes. A fingerprint is an Ed25519 public key as 64 hex digits, as `audit verify`
/// shows it. The state directory's own key is always trusted.

#include "workspace/store.h"

namespace sandboxctl::workspace {

Result<std::string> own_fingerprint(const Store& store);

/// Sorted, and without its own.
Result<std::vector<std::string>> trusted_signers(const Store& store);
Result<bool> is_trusted(const Store& store, const std::string& fingerprint);

Result<> trust_signer(const Store& store, const std::string& fingerprint);
Result<> distrust_signer(const Store& store, const std::string& fingerprint);

}  // namespace sandboxctl::workspace
