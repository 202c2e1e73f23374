#pragma once

/// Chunks: where data is cut, and how one is stored.

#include <bit>
#include <cstring>
#include <optional>

#include "workspace/entry.h"

namespace sandboxctl::workspace {

/// What packs and bundles say of a stored chunk. It is written as it lies in memory.
struct ChunkHead {
  Digest id;
  uint32_t size = 0;
  uint32_t stored_size = 0;  ///< Less than `size` if it is compressed.
  uint64_t check = 0;        ///< Of compressed bytes, since some of their bits do not alter what comes out. Else 0.

  bool has_sound_sizes() const { return stored_size > 0 && stored_size <= size && size <= kMaxChunk; }
};

static_assert(std::endian::native == std::endian::little && sizeof(ChunkHead) == 48);

struct DigestHash {
  size_t operator()(const Digest& digest) const noexcept {
    size_t start = 0;
    std::memcpy(&start, digest.value.data(), sizeof start);
    return start;
  }
};

template <typename T>
  requires std::has_unique_object_representations_v<T>
std::string_view raw_bytes(const T* items, size_t count = 1) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

/// The length of the first chunk of `bytes`. It depends on the content near the cut, so an insertion moves few cuts.
size_t first_chunk_size(std::string_view bytes);

/// Completes `head`, which has the id, and gives the bytes to store. They last until this thread's next call.
std::string_view encode_chunk(std::string_view bytes, ChunkHead& head);

/// The chunk, or nothing if any byte of `head` or `stored` is wrong. It lasts until this thread's next call.
std::optional<std::string_view> decode_chunk(const ChunkHead& head, std::string_view stored);

}  // namespace sandboxctl::workspace
