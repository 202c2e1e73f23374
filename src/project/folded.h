#pragma once

#include <string>
#include <string_view>

namespace sandboxctl::project {

/// `path` as the most lenient file system would read it, for comparing with lower-case ASCII names: without case
/// (ext4's casefold, and shares from macOS and Windows), without the code points that HFS+ ignores, and without the
/// trailing dots, spaces and stream names that NTFS drops. It has as many components as `path`.
std::string folded(std::string_view path);

}  // namespace sandboxctl::project
