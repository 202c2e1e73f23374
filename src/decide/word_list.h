#pragma once

#include <string_view>

namespace sandboxctl::decide {

/// Whether `word` is one of the words between spaces in `list`. Each exec asks this many times, so it allocates
/// nothing.
inline bool is_word_in(std::string_view word, std::string_view list) {
  if (word.empty() || word.contains(' ')) return false;
  for (size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

}  // namespace sandboxctl::decide
