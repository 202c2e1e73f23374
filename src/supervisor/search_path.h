#pragma once

/// The sandbox's PATH, and what to say of a command that is not on it.

#include <optional>

#include "images/store.h"
#include "tiers/tier.h"

namespace sandboxctl::supervisor {

struct SearchPath {
  std::string value;
  std::optional<channel::GeneratedLink> python;  ///< Makes `python` run python3, where there is no other.
};

/// The caller's PATH less what the sandbox cannot see, and then the system's own folders.
SearchPath search_path_for(const Environment& caller, const tiers::Files& files);

/// The absolute folders of the image's own PATH, or the usual ones if it has none.
SearchPath search_path_in(const images::Image& image, const std::optional<std::string>& own);

/// Why `program` could not be executed. If the caller has it in a folder that the sandbox lacks, the remedy names that.
Error explain_exec_failure(const std::string& program, int errnum, const Environment& caller, const tiers::Files& files,
                           const std::optional<images::Image>& image = {});

}  // namespace sandboxctl::supervisor
