#pragma once

#include <cstddef>

namespace sandboxctl::jsonrpc {

inline constexpr size_t kMaxMessageBytes = size_t{32} << 20;
inline constexpr size_t kMaxNesting = 64;
/// In one message. A value in memory takes up to twelve times the bytes of its text.
inline constexpr size_t kMaxValues = 2'000'000;

}  // namespace sandboxctl::jsonrpc
