#include "base/base64.h"

#include <sodium/utils.h>

#include <algorithm>

namespace sandboxctl {

std::string encode_base64(std::string_view bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                    sodium_base64_VARIANT_ORIGINAL);
  text.pop_back();  // The terminator.
  return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
  // libsodium would take a NUL for one of the characters to pass over.
  // Some of its releases also take a byte above 127 for a digit.
  if (std::ranges::any_of(text, [](char c) { return static_cast<signed char>(c) <= 0; })) return std::nullopt;
  if (text.empty()) return std::string();
  const int variant = text.contains('=') ? sodium_base64_VARIANT_ORIGINAL : sodium_base64_VARIANT_ORIGINAL_NO_PADDING;
  std::string bytes(text.size(), '\0');
  size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(), text.size(),
                        " \t\r\n", &size, nullptr, variant) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace sandboxctl
