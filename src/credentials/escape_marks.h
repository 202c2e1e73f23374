#pragma once

/// Finds where an escape or a line break may begin, many bytes at a time. A download has a line feed, a `%` or a `\` in
/// every hundred bytes, and stopping at each would cost more than decrypting it. Private to this folder.

#include <cstdint>
#include <string_view>

namespace sandboxctl::credentials {

inline constexpr size_t kMarkedBytes = 64;

/// A bit for each of the first kMarkedBytes of `text`, from the lowest up. It is set at each line feed, at each `%` or
/// `\` that begins a whole escape or line break of spellings.h, and at some others of those two.
uint64_t escape_marks(std::string_view text);

/// The same, as on a processor without AVX2.
uint64_t portable_escape_marks(std::string_view text);

}  // namespace sandboxctl::credentials
