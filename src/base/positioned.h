#pragma once

/// Reads and writes at a place in a file. They leave the descriptor's own position alone.

#include <cstdint>
#include <string_view>

#include "base/result.h"

namespace sandboxctl {

/// Reads `size` bytes into `buffer`, and gives how many there were: fewer only at the file's end.
Result<size_t> read_at(int file, char* buffer, size_t size, uint64_t offset);
Result<> write_at(int file, std::string_view bytes, uint64_t offset);

}  // namespace sandboxctl
