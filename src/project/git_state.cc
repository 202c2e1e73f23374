#include "project/git_state.h"

#include <algorithm>
#include <climits>
#include <set>

#include "audit/digest.h"
#include "base/path.h"
#include "base/text.h"

namespace sandboxctl::project {
namespace {

constexpr size_t kMaxRefBytes = 4096;
constexpr size_t kMaxGitTableBytes = size_t{256} << 20;  // An index, or packed-refs.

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

/// The name in a line "ID refs/NAME" of packed-refs, if it could be the name of a file below refs/.
std::optional<std::string_view> packed_name(std::string_view line) {
  const size_t space = line.find(' ');
  if ((space != 40 && space != 64) || !from_hex(line.substr(0, space))) return std::nullopt;
  const std::string_view name = line.substr(space + 1);
  const auto is_unfit = [](std::string_view part) {
    return part.empty() || part.size() > NAME_MAX || part.starts_with('.') || part.contains('\0');
  };
  const auto parts = split(name, '/');
  if (parts.size() < 2 || parts.size() > 32 || parts[0] != "refs" || std::ranges::any_of(parts, is_unfit)) {
    return std::nullopt;
  }
  return name;
}

Item file_of_text(std::string text) { return {.mode = S_IFREG | 0644, .size = text.size(), .text = std::move(text)}; }

Result<std::string> read_packed_refs(const Side& side, const std::string& path) {
  const auto item = item_at(side.listing, path);
  if (!item || !item->is_file()) return std::string();
  return side.read(path, *item, kMaxGitTableBytes);
}

Result<> unpack_refs(const Side& side, const std::string& repository, Listing& listing) {
  for (const std::string& path : paths_below(side.listing, join_path(repository, "refs"))) {
    const Item& item = side.listing.find(path)->second;
    if (item.is_folder()) listing.erase(path);
    if (item.is_file() && item.size > 0 && item.size <= kMaxRefBytes) {
      listing[path] = file_of_text(TRY(side.read(path, item, kMaxRefBytes)));
    }
  }
  const std::string table = join_path(repository, "packed-refs");
  const std::string packed = TRY(read_packed_refs(side, table));
  if (const auto item = item_at(listing, table); item && item->is_file()) listing.erase(table);
  for (const std::string_view line : split(packed, '\n')) {
    if (const auto name = packed_name(line)) {
      listing.try_emplace(join_path(repository, *name),
                          file_of_text(std::string(line.substr(0, line.find(' '))) + '\n'));
    }
  }
  return {};
}

/// A line that starts with ^ belongs to the one before it.
std::string without_refs(std::string_view packed, const std::set<std::string, std::less<>>& names) {
  std::string kept;
  bool dropping = false;
  for (const std::string_view line : split(packed, '\n')) {
    if (!line.starts_with('^')) dropping = names.contains(packed_name(line).value_or(""));
    if (!dropping && !line.empty()) kept.append(line).append("\n");
  }
  return kept;
}

/// Reads a value up to the end of its line, and gives it without quotes, escapes and comment.
std::string take_git_value(std::string_view& text) {
  std::string value;
  bool quoted = false;
  bool comment = false;
  size_t at = 0;
  for (; at < text.size() && text[at] != '\n'; ++at) {
    const char c = text[at];
    comment = comment || (!quoted && (c == '#' || c == ';'));
    if (comment) continue;
    if (c == '"') {
      quoted = !quoted;
    } else if (c != '\\') {
      value += c;
    } else if (text.substr(at + 1).starts_with("\r\n")) {
      at += 2;
    } else if (at + 1 < text.size()) {
      const char escaped = text[++at];
      if (escaped != '\n') value += escaped == 't' ? '\t' : escaped == 'n' ? '\n' : escaped;
    }
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return std::string(trim(value));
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
    if (total > kMaxGitTableBytes) return;
    path.resize(entry.kept);
    path += entry.name;
    entries.insert(
        {path, big_endian(entry.bytes.substr(kIndexModeAt, 4)), to_hex(entry.bytes.substr(kIndexIdAt, id_bytes))});
  });
  if (!extensions || !extensions->empty() || total > kMaxGitTableBytes) return std::nullopt;
  return entries;
}

Result<Listing> by_meaning(const Side& side, const Repositories& repositories) {
  Listing listing = side.listing;
  for (const std::string& repository : repositories.folders()) {
    TRY(unpack_refs(side, repository, listing));
    const auto index = listing.find(join_path(repository, "index"));
    if (index == listing.end() || !index->second.is_file() || index->second.size > kMaxGitTableBytes) continue;
    index->second.gist = index_gist(TRY(side.read(index->first, index->second, kMaxGitTableBytes)));
  }
  return listing;
}

Result<std::vector<Change>> as_file_changes(const std::vector<Change>& changes, const Side& side,
                                            const Repositories& repositories) {
  std::vector<Change> files;
  std::map<std::string, std::set<std::string, std::less<>>> removed_refs;
  for (const Change& change : changes) {
    const auto place = repositories.find(change.path);
    if (place && place->name.starts_with("refs/") && !change.after) {
      removed_refs[join_path(place->repository, "packed-refs")].emplace(place->name);
    }
    auto before = item_at(side.listing, change.path);
    if (before || change.after) files.push_back({change.path, std::move(before), change.after});
  }
  for (const auto& [table, names] : removed_refs) {
    const std::string packed = TRY(read_packed_refs(side, table));
    std::string kept = without_refs(packed, names);
    if (kept.size() >= packed.size()) continue;
    files.push_back({table, item_at(side.listing, table), std::nullopt});
    if (!kept.empty()) files.back().after = file_of_text(std::move(kept));
  }
  std::ranges::sort(files, {}, &Change::path);
  return files;
}

std::vector<GitSetting> git_settings(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<GitSetting> settings;
  std::string section;
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.empty()) return settings;
    if (text[0] == '[') {
      section = to_lower(text.substr(1, text.find_first_of(" \t.]\n") - 1));
      size_t at = 0;
      for (bool quoted = false; at < text.size() && text[at] != '\n' && (quoted || text[at] != ']'); ++at) {
        if (text[at] == '"') quoted = !quoted;
        if (text[at] == '\\') ++at;
      }
      text.remove_prefix(std::min(at + 1, text.size()));
      continue;
    }
    const size_t end = std::min(text.find_first_of("=\n#;"), text.size());
    const bool has_value = text.substr(end).starts_with('=');
    const std::string name = to_lower(trim(text.substr(0, end)));
    text.remove_prefix(has_value ? end + 1 : end);
    std::string value = take_git_value(text);
    if (has_value) settings.push_back({strf("{}.{}", section, name), std::move(value)});
  }
}

}  // namespace sandboxctl::project
