#pragma once

/// Reading git's index, which a sandbox may have written.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace sandboxctl::project {

inline constexpr size_t kMaxIndexBytes = size_t{256} << 20;

/// A hash of an index's entries without their file times and sizes. Empty if it cannot be read that way.
std::string index_gist(std::string_view index);

struct IndexEntry {
  std::string path;
  uint32_t mode = 0;
  std::string id;  ///< In hex.

  auto operator<=>(const IndexEntry&) const = default;
};

/// Nothing if the index is damaged, or keeps entries elsewhere, as a split or a sparse one does.
std::optional<std::set<IndexEntry>> index_entries(std::string_view index, size_t id_bytes);

}  // namespace sandboxctl::project
