#include "project/stored.h"

#include <algorithm>
#include <ranges>

#include "workspace/listing.h"

namespace sandboxctl::project {
namespace {

Result<workspace::Content> content_of(const Item& file) {
  auto content = workspace::decode_content(file.id);
  if (!content) return fail("a file's content is not in the store");
  return std::move(*content);
}

Item item_of(const workspace::Entry& entry) {
  Item item{.mode = entry.mode, .seconds = entry.modified.seconds, .nanoseconds = entry.modified.nanoseconds};
  if (entry.kind == workspace::Kind::kFolder) {
    item.mode |= S_IFDIR;
  } else if (entry.kind == workspace::Kind::kSymlink) {
    item.mode |= S_IFLNK;
    item.text = entry.target;
    item.size = item.text.size();
  } else {
    item.mode |= S_IFREG;
    item.id = id_of(entry.content);
    item.size = entry.content.size;
    item.link_group = entry.link_group;
  }
  return item;
}

Result<> stream_content(const workspace::Reader& reader, const workspace::Content& content, const Sink& sink) {
  uint64_t at = 0;
  const auto hole_until = [&](uint64_t end) -> Result<> {
    const std::string zeros(std::min<uint64_t>(end - at, workspace::kMaxChunk), '\0');
    for (; at < end; at += zeros.size()) TRY(sink(std::string_view(zeros).substr(0, end - at)));
    return {};
  };
  for (const workspace::Extent& extent : content.extents) {
    TRY(hole_until(extent.offset));
    const workspace::Content piece{extent.size, {{0, extent.size, extent.chunk}}};
    TRY(sink(TRY(reader.read(piece, workspace::kMaxChunk))));
    at = extent.offset + extent.size;
  }
  return hole_until(content.size);
}

Result<workspace::Entry> entry_of(const workspace::Writer& writer, const Item& item) {
  workspace::Entry entry{.mode = item.mode & 01777, .modified = {item.seconds, item.nanoseconds}};
  if (item.is_link()) {
    entry.kind = workspace::Kind::kSymlink;
    entry.target = item.text;
  } else if (item.is_file()) {
    entry.kind = workspace::Kind::kFile;
    entry.content = TRY(item.text.empty() ? content_of(item) : writer.add_bytes(item.text));
    entry.link_group = item.link_group;
  }
  return entry;
}

}  // namespace

std::string id_of(const workspace::Content& content) { return workspace::encode_content(content); }

Result<Side> side_of(const workspace::Reader& reader, const workspace::Entry& root) {
  Side side;
  TRY(reader.walk(root, [&](const std::string& path, const workspace::Entry& entry) -> Result<bool> {
    side.listing.emplace_hint(side.listing.end(), path, item_of(entry));
    return true;
  }));
  side.stream_file = [reader](const std::string& /*path*/, const Item& file, const Sink& sink) -> Result<> {
    return stream_content(reader, TRY(content_of(file)), sink);
  };
  side.copy_file = [reader](const std::string& /*path*/, const Item& file, int to) -> Result<> {
    return reader.write_to(TRY(content_of(file)), to);
  };
  return side;
}

workspace::Trees totals_of(const Listing& listing) {
  workspace::Trees totals;
  std::set<uint64_t> groups;
  for (const Item& item : listing | std::views::values) {
    if (item.is_folder()) continue;
    ++totals.files;
    if (!item.is_file() || (item.link_group != 0 && !groups.insert(item.link_group).second)) continue;
    const auto content = content_of(item);
    totals.bytes += content ? content->data_bytes() : item.size;
  }
  return totals;
}

Result<workspace::Trees> store_listing(const workspace::Writer& writer, const Listing& listing) {
  const Item made_up{.mode = S_IFDIR | 0755};
  std::map<std::string_view, const Item*> all;
  for (const auto& [path, item] : listing) {
    all.emplace_hint(all.end(), path, &item);
    for (std::string_view folder = folder_of(path); !folder.empty() && !all.contains(folder);
         folder = folder_of(folder)) {
      all.emplace(folder, &made_up);
    }
  }
  // Backwards, so that a folder comes after all that is in it.
  std::map<std::string_view, std::vector<workspace::Entry>> waiting;
  for (const auto& [path, item] : all | std::views::reverse) {
    workspace::Entry entry = TRY(entry_of(writer, *item));
    entry.name = path.substr(path.rfind('/') + 1);
    if (item->is_folder()) entry.content = TRY(writer.add_listing(std::move(waiting[path])));
    waiting.erase(path);
    waiting[folder_of(path)].push_back(std::move(entry));
  }
  workspace::Trees trees = totals_of(listing);
  trees.workspace.content = TRY(writer.add_listing(std::move(waiting[""])));
  return trees;
}

}  // namespace sandboxctl::project
