#pragma once

/// The certificate authority that sandboxes trust, and nothing else does. This is the supervisor's side.

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/secret.h"
#include "base/state.h"

namespace sandboxctl::certificates {

/// What the broker needs in order to sign. Both are PEM. base/wire.h can carry it.
struct Authority {
  std::string certificate;
  Secret key;
};

struct TrustFile {
  std::string path;  ///< Absolute, inside the sandbox, and always under /etc.
  std::string content;
};

struct TrustVariable {
  std::string name;
  std::string value;
};

/// An authority, and what makes the programs in a sandbox trust it. The files and variables hold nothing secret.
struct Trust {
  Authority authority;
  std::vector<TrustFile> files;
  std::vector<TrustVariable> variables;
};

/// A new authority, as it is stored. This alone needs OpenSSL.
Result<Secret> make_authority(std::chrono::seconds now);

/// Gives what make_authority() does, perhaps from another process.
using AuthorityMaker = std::function<Result<Secret>(std::chrono::seconds now)>;

/// The state directory's authority, with at least four years left to run. The usual call reads one small file.
/// An authority that is missing, damaged, a year old or dated in the future is replaced. Any number
/// of runs may call this at once, and a run that has started keeps the authority that it was given.
Result<Trust> load_trust(const StateDirectory& state, const Clock& clock, const AuthorityMaker& make);

}  // namespace sandboxctl::certificates
