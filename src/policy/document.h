#pragma once

/// From a file's bytes to a tree of text. Nothing here knows the policy's keys.

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sandboxctl::policy {

inline constexpr size_t kMaxDepth = 32;
/// These two are counted with aliases expanded.
inline constexpr size_t kMaxValues = 250'000;
inline constexpr size_t kMaxExpandedBytes = size_t{16} << 20;

/// A YAML value, with aliases and merge keys resolved. A key that the text repeats is there twice.
struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };
  Kind kind = Kind::kNull;
  int line = 1;         ///< Of the key, for a member of a map.
  bool folded = false;  ///< A scalar with no quotes that ran over several lines, which YAML joins with spaces.
  bool quoted = false;  ///< A scalar that is text whatever it looks like.
  std::string key;
  std::string text;
  std::vector<Node> children;

  /// The member with that key, or null.
  const Node* find(std::string_view name) const;
  /// The same, but an absent member reads as an empty one.
  const Node& operator[](std::string_view name) const;
};

/// An error whose message starts with "LINE: ". The loader puts the file's name before that.
Failure fail_at(int line, std::string_view message, std::string remedy);

/// `result`, with any error placed at `line`.
template <typename T>
Result<T> at_line(int line, Result<T> result) {
  if (!result) return fail_at(line, result.error().message, result.error().remedy);
  return result;
}

/// UTF-8 with no byte order mark and with every line ended by "\n", from UTF-8, UTF-16 or UTF-32 with any line ends.
Result<std::string> decode_text(std::string_view bytes);

/// The one YAML document in decoded text.
Result<Node> parse_document(std::string_view text);

/// An error that names what an editor or a paste did to the text, if there is a sign of that: tabs, lost indentation,
/// no-break spaces, a Markdown fence, a merge conflict. It explains a failure better than the failure's own words do.
Result<> find_paste_damage(std::string_view text);

}  // namespace sandboxctl::policy
