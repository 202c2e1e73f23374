#pragma once

#include <string_view>

namespace sandboxctl {

/// Whether `word` is one of the words between separators in `list`. Each exec asks this many times, so it allocates
/// nothing.
inline bool is_word_in(std::string_view word, std::string_view list, char separator = ' ') {
  if (word.empty() || word.contains(separator)) return false;
  for (size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == separator) && (end == list.size() || list[end] == separator)) return true;
  }
  return false;
}

}  // namespace sandboxctl
