#include "jsonrpc/lines.h"

#include <utility>

namespace sandboxctl::jsonrpc {

std::optional<Lines::Line> Lines::next(std::string_view& input) {
  std::string().swap(whole_);
  while (!input.empty()) {
    const size_t end = input.find('\n');
    const bool ends = end != std::string_view::npos;
    std::string_view line = input.substr(0, end);
    input.remove_prefix(ends ? end + 1 : input.size());
    if (dropping_) {
      dropping_ = !ends;
    } else if (partial_.size() + line.size() > kMaxMessageBytes) {
      std::string().swap(partial_);
      dropping_ = !ends;
      return Line{.too_long = true};
    } else if (!ends) {
      partial_ += line;
    } else {
      if (!partial_.empty()) line = whole_ = std::exchange(partial_ += line, {});
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (line.find_first_not_of(" \t\r") != std::string_view::npos) return Line{line};
    }
  }
  return std::nullopt;
}

}  // namespace sandboxctl::jsonrpc
