#include "workspace/listing.h"

#include <algorithm>
#include <climits>

#include "base/wire.h"
#include "workspace/tenant.h"

namespace sandboxctl::workspace {
namespace {

// Some file systems count NAME_MAX in characters, of up to four bytes.
constexpr size_t kLongestEntryName = size_t{4} * NAME_MAX;
constexpr size_t kUsualEntryBytes = 56;

bool is_sound(const Entry& entry, const Entry* before) {
  const std::string& name = entry.name;
  if (name.empty() || name == "." || name == ".." || name.size() > kLongestEntryName) return false;
  if (name.contains('/') || name.contains('\0') || (before != nullptr && before->name >= name)) return false;
  if ((entry.mode & ~01777U) != 0 || entry.modified.nanoseconds >= 1'000'000'000) return false;
  return entry.kind != Kind::kSymlink ||
         (!entry.target.empty() && entry.target.size() < PATH_MAX && !entry.target.contains('\0'));
}

template <typename T>
bool take_into(std::string_view& in, T& value) {
  auto taken = wire::take<T>(in);
  if (taken) value = std::move(*taken);
  return taken.has_value();
}

void put_content(std::string& out, const Content& content) {
  wire::put_number(out, content.size);
  wire::put_number(out, content.extents.size());
  uint64_t end = 0;
  for (const Extent& extent : content.extents) {
    wire::put_number(out, extent.offset - end);
    wire::put_number(out, extent.size);
    out += extent.chunk.bytes();
    end = extent.offset + extent.size;
  }
}

std::optional<Content> take_content(std::string_view& in) {
  Content content;
  uint64_t count = 0;
  if (!take_into(in, content.size) || !take_into(in, count)) return std::nullopt;
  if (content.size > kMaxFileSize || count > kMaxExtents || count > in.size() / sizeof(Digest)) return std::nullopt;
  content.extents.resize(count);
  uint64_t end = 0;
  for (Extent& extent : content.extents) {
    uint64_t hole = 0;
    if (!take_into(in, hole) || !take_into(in, extent.size) || in.size() < sizeof(Digest)) return std::nullopt;
    if (hole > kMaxFileSize || extent.size == 0 || extent.size > kMaxChunk) return std::nullopt;
    extent.offset = end + hole;
    end = extent.offset + extent.size;
    if (end > content.size) return std::nullopt;
    in.remove_prefix(in.copy(extent.chunk.value.data(), sizeof(Digest)));
  }
  return content;
}

bool take_entry(std::string_view& in, Entry& entry) {
  if (!take_into(in, entry.name) || !take_into(in, entry.kind) || !take_into(in, entry.mode) ||
      !take_into(in, entry.modified.seconds) || !take_into(in, entry.modified.nanoseconds)) {
    return false;
  }
  if (entry.kind == Kind::kSymlink) return take_into(in, entry.target);
  auto content = take_content(in);
  if (!content) return false;
  entry.content = std::move(*content);
  return entry.kind == Kind::kFolder || take_into(in, entry.link_group);
}

}  // namespace

std::string encode_content(const Content& content) {
  std::string bytes;
  put_content(bytes, content);
  return bytes;
}

std::optional<Content> decode_content(std::string_view bytes) {
  auto content = take_content(bytes);
  if (!bytes.empty()) content.reset();
  return content;
}

Result<std::string> encode_listing(std::span<const Entry> entries) {
  std::string out;
  const Entry* before = nullptr;
  for (const Entry& entry : entries) {
    if (!is_sound(entry, std::exchange(before, &entry))) return fail(strf("cannot store the entry {}", entry.name));
    wire::put(out, entry.name);
    wire::put(out, entry.kind);
    wire::put(out, entry.mode);
    wire::put(out, entry.modified.seconds);
    wire::put(out, entry.modified.nanoseconds);
    if (entry.kind == Kind::kSymlink) wire::put(out, entry.target);
    if (entry.kind != Kind::kSymlink) put_content(out, entry.content);
    if (entry.kind == Kind::kFile) wire::put(out, entry.link_group);
    if (out.size() > kMaxListingBytes) return Failure(Error{"one folder holds too much to list", {}, E2BIG});
  }
  return out;
}

Result<std::vector<Entry>> decode_listing(std::string_view bytes) {
  std::vector<Entry> entries;
  entries.reserve(std::min<size_t>(bytes.size() / kUsualEntryBytes + 1, 4096));
  while (!bytes.empty()) {
    Entry& entry = entries.emplace_back();
    if (entries.size() > kMaxEntries || !take_entry(bytes, entry) ||
        !is_sound(entry, entries.size() == 1 ? nullptr : &entry - 1)) {
      return damaged("the folder's listing is malformed");
    }
  }
  return entries;
}

const Entry* find_entry(std::span<const Entry> entries, std::string_view name) {
  const auto found = std::ranges::lower_bound(entries, name, std::less<>(), &Entry::name);
  return found != entries.end() && found->name == name ? &*found : nullptr;
}

}  // namespace sandboxctl::workspace
