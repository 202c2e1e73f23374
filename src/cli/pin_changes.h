#pragma once

#include "policy/lock_file.h"

namespace sandboxctl::cli {

/// One way in which a server differs from its pin. The texts are the server's: show them through printable().
struct PinChange {
  std::string server;
  std::string tool;    ///< Empty for the server's build and its own words.
  std::string change;  ///< "added", "changed" or "removed".
  std::string diff;    ///< Unified.
};

std::vector<PinChange> changes_between(const std::vector<policy::LockedServer>& before,
                                       const std::vector<policy::LockedServer>& after);

}  // namespace sandboxctl::cli
