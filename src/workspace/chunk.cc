#include "workspace/chunk.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

#include "workspace/records.h"

namespace sandboxctl::workspace {
namespace {

constexpr size_t kMinChunk = size_t{1} << 17;
constexpr int kCutBits = 16;  // A cut comes 64 KiB after the minimum, on average.
constexpr int kCompressionLevel = 1;

// A random number for each byte, from SplitMix64.
constexpr auto kGear = [] {
  std::array<uint64_t, 256> table{};
  uint64_t state = 0;
  for (uint64_t& value : table) {
    value = state += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    value ^= value >> 31;
  }
  return table;
}();

uint64_t check_of(std::string_view stored) { return DigestHash()(digest_of(stored)); }

}  // namespace

// A gear hash: its top bits depend on the last 64 bytes.
size_t first_chunk_size(std::string_view bytes) {
  const size_t end = std::min(bytes.size(), kMaxChunk);
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  const uint64_t* gear = kGear.data();
  uint64_t hash = 0;
  for (size_t i = kMinChunk; i < end; ++i) {
    hash = (hash << 1) + gear[data[i]];
    if (hash >> (64 - kCutBits) == 0) return i + 1;
  }
  return end;
}

std::string_view encode_chunk(std::string_view bytes, ChunkHead& head) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  thread_local std::string buffer;
  CHECK(context != nullptr);
  buffer.resize(std::max(buffer.size(), ZSTD_compressBound(bytes.size())));
  const size_t size =
      ZSTD_compressCCtx(context.get(), buffer.data(), buffer.size(), bytes.data(), bytes.size(), kCompressionLevel);
  const bool worth_it = ZSTD_isError(size) == 0 && size < bytes.size() - bytes.size() / 16;
  const std::string_view stored = worth_it ? std::string_view(buffer.data(), size) : bytes;
  head.size = static_cast<uint32_t>(bytes.size());
  head.stored_size = static_cast<uint32_t>(stored.size());
  head.check = worth_it ? check_of(stored) : 0;
  return stored;
}

std::optional<std::string_view> decode_chunk(const ChunkHead& head, std::string_view stored) {
  if (!head.has_sound_sizes() || stored.size() != head.stored_size) return std::nullopt;
  const bool compressed = head.stored_size < head.size;
  if (head.check != (compressed ? check_of(stored) : 0)) return std::nullopt;
  std::string_view bytes = stored;
  if (compressed) {
    thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    thread_local std::string buffer;
    CHECK(context != nullptr);
    buffer.resize(std::max<size_t>(buffer.size(), head.size));
    if (ZSTD_decompressDCtx(context.get(), buffer.data(), head.size, stored.data(), stored.size()) != head.size) {
      return std::nullopt;
    }
    bytes = {buffer.data(), head.size};
  }
  return digest_of(bytes) == head.id ? std::optional(bytes) : std::nullopt;
}

}  // namespace sandboxctl::workspace
