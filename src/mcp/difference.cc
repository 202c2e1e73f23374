#include "mcp/difference.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace sandboxctl::mcp {
namespace {

constexpr size_t kMaxDifferenceLines = 12;
constexpr size_t kShownBytes = 400;
constexpr size_t kContextBytes = 100;

void compare(const std::string& path, const jsonrpc::Value* before, const jsonrpc::Value* after,
             std::vector<std::string>& lines) {
  if (lines.size() > kMaxDifferenceLines) return;
  if (before != nullptr && after != nullptr && before->is_object() && after->is_object()) {
    const auto below = [&](std::string_view key) {
      return strf("{}{}{}", path, path.empty() ? "" : ".", key.substr(0, 64));
    };
    for (const auto& [key, value] : before->get_object())
      compare(below(key), &value, after->get_object().if_contains(key), lines);
    for (const auto& [key, value] : after->get_object()) {
      if (!before->get_object().contains(key)) compare(below(key), nullptr, &value, lines);
    }
    return;
  }
  const std::string old_text = before != nullptr ? jsonrpc::canonical(*before) : "";
  const std::string new_text = after != nullptr ? jsonrpc::canonical(*after) : "";
  if (old_text == new_text) return;
  const auto same = static_cast<size_t>(std::ranges::mismatch(old_text, new_text).in1 - old_text.begin());
  const size_t start = same - std::min(same, kContextBytes);
  const auto show = [&](char sign, std::string_view text) {
    if (text.empty()) return;
    const size_t left_out = text.size() - std::min(text.size(), start + kShownBytes);
    lines.push_back(printable(strf("{} {}: {}{}{}", sign, path, start > 0 ? "..." : "", text.substr(start, kShownBytes),
                                   left_out > 0 ? strf("... and {} more bytes", left_out) : "")));
  };
  show('-', old_text);
  show('+', new_text);
}

}  // namespace

std::string difference(const jsonrpc::Value& before, const jsonrpc::Value& after) {
  std::vector<std::string> lines;
  compare("", &before, &after, lines);
  if (lines.size() > kMaxDifferenceLines) {
    lines.resize(kMaxDifferenceLines);
    lines.emplace_back("and more");
  }
  return join(lines, "\n");
}

}  // namespace sandboxctl::mcp
