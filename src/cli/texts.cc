#include "cli/texts.h"

#include <algorithm>

#include "base/result.h"
#include "base/text.h"
#include "base/timestamps.h"

namespace sandboxctl::cli {

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return strf("{} B", bytes);
  constexpr std::string_view kPrefixes = "KMGTPE";
  size_t prefix = 0;
  for (; bytes >= uint64_t{1} << 20; bytes >>= 10) ++prefix;
  return strf("{}.{} {}iB", bytes / 1024, bytes % 1024 * 10 / 1024, kPrefixes[prefix]);
}

std::string count_text(uint64_t count, std::string_view singular) {
  return strf("{} {}{}", count, singular, count == 1 ? "" : "s");
}

std::string time_text(std::chrono::nanoseconds since_epoch) {
  return format_rfc3339(std::chrono::floor<std::chrono::seconds>(since_epoch));
}

std::string table_text(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line.append(cell).append(i + 1 < row.size() ? widths[i] + 2 - cell.size() : 0, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace sandboxctl::cli
