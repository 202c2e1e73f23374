#pragma once

/// Times as services write them. Each counts from 1970.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace sandboxctl {

/// "2026-01-02T03:04:05Z", perhaps with a fraction, which is dropped, or an offset (RFC 3339, section 5.6).
std::optional<std::chrono::seconds> parse_rfc3339(std::string_view text);
/// In UTC. `fraction` is the digits after the point, if there are to be any.
std::string format_rfc3339(std::chrono::seconds time, std::string_view fraction = {});

}  // namespace sandboxctl
