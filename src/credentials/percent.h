#pragma once

/// Percent-encoding (RFC 3986, section 2.1).

#include <string>
#include <string_view>

namespace sandboxctl::credentials {

/// Encodes, in upper case, all but letters, digits, `-._~` and the bytes in `kept`.
void append_percent_encoded(std::string& out, std::string_view bytes, std::string_view kept = {});
std::string percent_encoded(std::string_view bytes, std::string_view kept = {});

}  // namespace sandboxctl::credentials
