#include "credentials/escape_marks.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>

namespace sandboxctl::credentials {
namespace {

/// Sets `marks`, one of the compiler's vectors, to all ones for each marked byte. It reads one byte more.
template <typename Lanes>
[[gnu::always_inline]] inline void mark_lanes(const char* bytes, Lanes& marks) {
  Lanes here;
  Lanes next;
  std::memcpy(&here, bytes, sizeof here);
  std::memcpy(&next, bytes + 1, sizeof next);
  const auto is_hex = (next - '0' <= '9' - '0') | ((next | 0x20) - 'a' <= 'f' - 'a');
  const auto may_be_escaped = (next == '"') | (next == '\\') | (next == '/') | (next - 'n' <= 'u' - 'n');
  marks = reinterpret_cast<Lanes>((here == '\n') | ((here == '%') & is_hex) | ((here == '\\') & may_be_escaped));
}

uint64_t mark_portably(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  using Lanes = unsigned char __attribute__((vector_size(16)));
  uint64_t bits = 0;
  for (size_t at = 0; at < kMarkedBytes; at += sizeof(Lanes)) {
    Lanes marks;
    mark_lanes(bytes + at, marks);
    // The product has the low bits of a word's eight bytes in its top byte.
    const auto gather = [](uint64_t word) { return (word & 0x0101'0101'0101'0101) * 0x0102'0408'1020'4080 >> 56; };
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(marks);
    bits |= (gather(words[0]) | gather(words[1]) << 8) << at;
  }
  return bits;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] uint64_t mark_with_avx2(const char* bytes) {
  using Lanes = unsigned char __attribute__((vector_size(32)));
  Lanes low;
  Lanes high;
  mark_lanes(bytes, low);
  mark_lanes(bytes + sizeof low, high);
  return static_cast<uint32_t>(_mm256_movemask_epi8(reinterpret_cast<__m256i>(low))) |
         uint64_t{static_cast<uint32_t>(_mm256_movemask_epi8(reinterpret_cast<__m256i>(high)))} << 32;
}
#endif

template <uint64_t (*kMark)(const char*)>
uint64_t marks_by(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it reads kMarkedBytes and one more, and seeks no end.
  if (text.size() > kMarkedBytes) return kMark(text.data());
  std::array<char, kMarkedBytes + 1> padded{};
  text.copy(padded.data(), text.size());
  return kMark(padded.data());
}

}  // namespace

uint64_t portable_escape_marks(std::string_view text) { return marks_by<mark_portably>(text); }

uint64_t escape_marks(std::string_view text) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return marks_by<mark_with_avx2>(text);
#endif
  return portable_escape_marks(text);
}

}  // namespace sandboxctl::credentials
