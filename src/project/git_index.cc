#include "project/git_index.h"

#include <algorithm>
#include <functional>

#include "audit/digest.h"
#include "base/text.h"

namespace sandboxctl::project {
namespace {

uint32_t big_endian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

constexpr size_t kIndexModeAt = 24;
constexpr size_t kIndexIdAt = 40;

/// One entry as it is stored, up to the NUL after its name.
struct StoredEntry {
  std::string_view bytes;
  size_t kept;  // How much of the last entry's name comes before `name`.
  std::string_view name;
};

/// Gives the extensions that git may not ignore, or nothing if the index is damaged. See gitformat-index(5).
std::optional<std::string> walk_index(std::string_view index, size_t id_bytes,
                                      const std::function<void(const StoredEntry&)>& visit) {
  constexpr size_t kHeader = 12;
  constexpr size_t kLongName = 0xfff;
  if (index.size() < kHeader + id_bytes || !index.starts_with("DIRC")) return std::nullopt;
  const uint32_t version = big_endian(index.substr(4, 4));
  if (version < 2 || version > 4) return std::nullopt;
  std::string_view rest = index.substr(kHeader, index.size() - kHeader - id_bytes);
  size_t name_size = 0;
  for (uint32_t left = big_endian(index.substr(8, 4)); left > 0; --left) {
    size_t at = kIndexIdAt + id_bytes + 2;
    if (rest.size() < at) return std::nullopt;
    const uint32_t flags = big_endian(rest.substr(at - 2, 2));
    if ((flags & 0x4000) != 0) at += 2;  // Extended flags.
    size_t dropped = version == 4 ? 0 : name_size;
    for (bool more = version == 4; more; ++at) {  // Seven bits at a time.
      if (at >= rest.size() || dropped > name_size) return std::nullopt;
      const auto byte = static_cast<uint8_t>(rest[at]);
      more = (byte & 0x80) != 0;
      dropped = (dropped << 7) + (byte & 0x7fU) + (more ? 1 : 0);
    }
    const size_t end = rest.find('\0', at);
    const size_t length = version == 4 ? end + 1 : (end + 8) / 8 * 8;
    if (end == std::string_view::npos || length > rest.size() || dropped > name_size) return std::nullopt;
    const size_t kept = name_size - dropped;
    name_size = kept + end - at;
    // Git goes by this length, and would read other entries than these.
    if ((flags & kLongName) != std::min(name_size, kLongName)) return std::nullopt;
    visit({rest.substr(0, end + 1), kept, rest.substr(at, end - at)});
    rest.remove_prefix(length);
  }
  std::string needed;
  while (!rest.empty()) {
    if (rest.size() < 8 || big_endian(rest.substr(4, 4)) > rest.size() - 8) return std::nullopt;
    const std::string_view extension = rest.substr(0, size_t{8} + big_endian(rest.substr(4, 4)));
    if (rest[0] < 'A' || rest[0] > 'Z') needed += extension;
    rest.remove_prefix(extension.size());
  }
  return needed;
}

std::string index_gist_with(std::string_view index, size_t id_bytes) {
  audit::Sha256 hash;
  const auto extensions = walk_index(index, id_bytes, [&](const StoredEntry& entry) {
    hash.add(entry.bytes.substr(kIndexModeAt, 4)).add(entry.bytes.substr(kIndexIdAt));
  });
  return extensions ? hash.add(*extensions).finish().str() : "";
}

}  // namespace

std::string index_gist(std::string_view index) {
  // The file does not say whether its repository names objects by SHA-1 or by SHA-256.
  const std::string gist = index_gist_with(index, 20);
  return gist.empty() ? index_gist_with(index, 32) : gist;
}

std::optional<std::set<IndexEntry>> index_entries(std::string_view index, size_t id_bytes) {
  std::set<IndexEntry> entries;
  std::string path;
  size_t total = 0;  // Names that share their start can be far larger than the file.
  const auto extensions = walk_index(index, id_bytes, [&](const StoredEntry& entry) {
    total += entry.kept + entry.name.size();
    if (total > kMaxIndexBytes) return;
    path.resize(entry.kept);
    path += entry.name;
    entries.insert(
        {path, big_endian(entry.bytes.substr(kIndexModeAt, 4)), to_hex(entry.bytes.substr(kIndexIdAt, id_bytes))});
  });
  if (!extensions || !extensions->empty() || total > kMaxIndexBytes) return std::nullopt;
  return entries;
}

}  // namespace sandboxctl::project
