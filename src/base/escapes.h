#pragma once

/// What the escapes of URLs and of quoted strings stand for.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace sandboxctl {

/// Undoes each %XX once (RFC 3986, section 2.1). A `%` that starts no escape stands for itself.
inline std::string percent_decoded(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const auto byte = text[0] == '%' && text.size() >= 3 ? from_hex(to_lower(text.substr(1, 2))) : std::nullopt;
    bytes += byte ? byte->front() : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return bytes;
}

/// `point` is a Unicode scalar value.
inline void append_utf8(std::string& text, uint32_t point) {
  if (point < 0x80) return text.push_back(static_cast<char>(point));
  const unsigned following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80U >> following | point >> (6 * following));
  for (unsigned i = following; i-- > 0;) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

}  // namespace sandboxctl
