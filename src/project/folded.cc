#include "project/folded.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace sandboxctl::project {
namespace {

/// The code points whose full case folding is plain ASCII (Unicode's CaseFolding.txt).
constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kFoldsToAscii{{
    {"\u00df", "ss"},
    {"\u017f", "s"},
    {"\u1e9e", "ss"},
    {"\u212a", "k"},
    {"\ufb00", "ff"},
    {"\ufb01", "fi"},
    {"\ufb02", "fl"},
    {"\ufb03", "ffi"},
    {"\ufb04", "ffl"},
    {"\ufb05", "st"},
    {"\ufb06", "st"},
}};

/// U+200B to U+200F, U+202A to U+202E, U+2060 to U+206F, the soft hyphen and the byte order mark.
bool is_ignorable(std::string_view point) {
  if (point.size() != 3 || point[0] != '\xe2') return point == "\xc2\xad" || point == "\xef\xbb\xbf";
  const unsigned code =
      0x2000U | (static_cast<uint8_t>(point[1]) & 0x3fU) << 6 | (static_cast<uint8_t>(point[2]) & 0x3fU);
  return (code >= 0x200b && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f);
}

std::string folded_name(std::string_view name) {
  std::string plain;
  for (std::string_view rest = name; !rest.empty();) {
    const std::string_view point = rest.substr(0, std::max(utf8_sequence_length(rest), size_t{1}));
    rest.remove_prefix(point.size());
    if (point.size() == 1) {
      plain += point;
    } else if (!is_ignorable(point)) {
      const auto* fold = std::ranges::find(kFoldsToAscii, point, [](const auto& row) { return row.first; });
      plain += fold == kFoldsToAscii.end() ? point : fold->second;
    }
  }
  plain = to_lower(plain.substr(0, plain.find(':')));
  plain.erase(plain.find_last_not_of(". ") + 1);
  if (plain == "git~1") return ".git";  // Its short name on Windows.
  if (plain.starts_with("gitmod~")) return ".gitmodules";
  return plain.empty() ? std::string(name) : plain;
}

}  // namespace

std::string folded(std::string_view path) {
  std::string all;
  for (const std::string_view name : split(path, '/')) all += folded_name(name) + '/';
  if (!all.empty()) all.pop_back();
  return all;
}

}  // namespace sandboxctl::project
