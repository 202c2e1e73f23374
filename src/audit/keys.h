#pragma once

/// The audit keys of a state directory, in its folder `keys`:
///
///   audit-signing.key   the Ed25519 seed: 32 random bytes, mode 0600
///   audit-request.key   32 random bytes, mode 0600, from which each run's request-hash key is derived
///   audit-signing.pub   the public key, in PEM

#include <memory>

#include "audit/signature.h"
#include "base/state.h"

namespace sandboxctl::audit {

struct RunKeys {
  std::unique_ptr<Signer> signer;
  Secret request_key;
};

/// Makes the keys if they are missing. Of several runs that race to do so, all get the same ones.
Result<RunKeys> load_run_keys(const StateDirectory& state, const RunId& run);

/// The signer alone. It too makes its key if that is missing.
Result<std::unique_ptr<Signer>> load_signer(const StateDirectory& state);

/// The key that this state directory signs with. Makes nothing.
Result<PublicKey> own_public_key(const StateDirectory& state);

Result<PublicKey> read_public_key(const std::string& path);

}  // namespace sandboxctl::audit
