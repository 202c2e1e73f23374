#pragma once

/// What a snapshot holds: a tree of entries, whose bytes are chunks named by their SHA-256.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "audit/digest.h"

namespace sandboxctl::workspace {

using audit::Digest;

/// The limits of one snapshot. A save lists what it drops for them; an import refuses.
inline constexpr size_t kMaxDepth = 256;
inline constexpr uint64_t kMaxEntries = 10'000'000;
inline constexpr uint64_t kMaxFileSize = uint64_t{1} << 43;  ///< 8 TiB, holes included.
inline constexpr size_t kMaxExtents = size_t{1} << 21;       ///< Of one file.
inline constexpr size_t kMaxChunk = size_t{1} << 20;

struct Extent {
  uint64_t offset = 0;
  uint32_t size = 0;
  Digest chunk;

  bool operator==(const Extent&) const = default;
};

/// A run of bytes. The extents are in order and do not overlap; what they leave uncovered is a hole.
/// Equal contents hold equal bytes. Equal bytes give equal contents unless their holes differ.
struct Content {
  uint64_t size = 0;
  std::vector<Extent> extents;

  /// The size without holes.
  uint64_t data_bytes() const;
  bool operator==(const Content&) const = default;
};

struct Timestamp {
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;

  bool operator==(const Timestamp&) const = default;
};

enum class Kind : uint8_t { kFolder, kFile, kSymlink, kMaxValue = kSymlink };

/// The default is an empty folder.
struct Entry {
  std::string name;  ///< Any bytes but "/" and NUL, and never "." or "..". Empty for a root.
  Kind kind = Kind::kFolder;
  uint32_t mode = 0;  ///< Permissions and the sticky bit.
  Timestamp modified;
  Content content;          ///< A file's bytes, or a folder's encoded listing.
  std::string target;       ///< Of a symbolic link.
  uint64_t link_group = 0;  ///< Not 0, and equal, for files that are hard links of each other.

  /// Whether the two could be hard links of each other.
  bool is_same_file(const Entry& other) const {
    return content == other.content && mode == other.mode && modified == other.modified;
  }
  bool operator==(const Entry&) const = default;
};

/// Told now and then how far long work has come. It may be empty. Calls come from the caller's thread.
using Progress = std::function<void(uint64_t files, uint64_t bytes)>;

}  // namespace sandboxctl::workspace
