#pragma once

/// Sizes, counts, times and tables, as the commands print them.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sandboxctl::cli {

std::string size_text(uint64_t bytes);                              ///< "1.5 MiB"
std::string count_text(uint64_t count, std::string_view singular);  ///< "3 files"
std::string time_text(std::chrono::nanoseconds since_epoch);        ///< RFC 3339, in UTC.

/// Columns two spaces apart, with each cell made printable.
std::string table_text(const std::vector<std::vector<std::string>>& rows);

}  // namespace sandboxctl::cli
