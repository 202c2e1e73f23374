#pragma once

/// Standard base64 (RFC 4648, section 4). The time taken does not depend on the bytes, so they may be a secret.

#include <optional>
#include <string>
#include <string_view>

namespace sandboxctl {

/// With padding, on one line.
std::string encode_base64(std::string_view bytes);

/// Nothing if `text` is not base64. Padding may be left out, and white space is passed over.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace sandboxctl
