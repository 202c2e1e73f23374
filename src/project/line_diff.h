#pragma once

#include <string>
#include <string_view>

namespace sandboxctl::project {

struct LineDiff {
  std::string hunks;  ///< In the unified format, as git writes it. Empty if the texts are equal.
  size_t added = 0;
  size_t removed = 0;
};

/// Always a correct patch; for very long texts with many changes, not always the shortest.
LineDiff diff_lines(std::string_view before, std::string_view after, size_t context = 3);

}  // namespace sandboxctl::project
