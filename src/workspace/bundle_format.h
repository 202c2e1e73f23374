#pragma once

/// A bundle is kBundleMagic, the size of its header in four bytes, the header, a signature on the header, and then a
/// ChunkHead and the stored bytes for each chunk.

#include "workspace/entry.h"

namespace sandboxctl::workspace {

inline constexpr std::string_view kBundleMagic = "sandboxctl bundle 1\n";
inline constexpr std::string_view kBundleKind = "bundle 1";
inline constexpr size_t kMaxBundleHeader = size_t{4} << 20;

struct BundledRef {
  std::string name;
  std::string record;
};

struct BundleContents {
  std::string workspace;
  std::vector<std::string> labels;
  std::vector<BundledRef> refs;
  uint64_t chunks = 0;
  uint64_t stored_bytes = 0;
  Digest heads;  ///< Of all the ChunkHeads, in order.
};

/// In two layers, so that only two strings are decoded before the signature is checked.
struct BundleHeader {
  std::string key;       ///< The signer's, in PEM.
  std::string contents;  ///< An encoded BundleContents.
};

}  // namespace sandboxctl::workspace
