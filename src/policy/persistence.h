#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/origin.h"

namespace sandboxctl::policy {

/// sandbox.workspace.persistent and the section `persistence`. The checks of `restore_checks` are all made, listed or
/// not, so the list is not here.
struct Persistence {
  std::optional<Origin> persistent;              ///< Where `persistent: true` stands.
  std::optional<std::vector<std::string>> save;  ///< Globs of paths inside. With the key absent, the whole workspace.
  std::vector<std::string> discard;              ///< Globs of paths inside, or from "~/" for the sandbox's own HOME.
  std::vector<std::string> home;                 ///< Globs, relative to HOME.
  std::string advisories;                        ///< A folder of the host; absolute, or empty.
  uint64_t checkpoint_seconds = 30;
};

}  // namespace sandboxctl::policy
