#include "workspace/reader.h"

#include <unistd.h>

#include "base/path.h"
#include "base/positioned.h"
#include "workspace/listing.h"
#include "workspace/objects.h"

namespace sandboxctl::workspace {
namespace {

/// A few listings that name each other many times over would stand for an endless tree. This stops the walk of one.
class Traversal {
 public:
  explicit Traversal(const Reader& reader) : reader_(reader) {}

  Result<> walk(const Entry& folder, size_t depth, const Reader::Visitor& visit) {
    for (const Entry& entry : TRY(list(folder, depth))) {
      const PathStep step(path_, entry.name);
      if (TRY(visit(path_, entry)) && entry.kind == Kind::kFolder) TRY(walk(entry, depth + 1, visit));
    }
    return {};
  }

  using Report = std::function<Result<>(const Change&)>;

  Result<> diff(const Entry& before, const Entry& after, size_t depth, const Report& report) {
    if (before.content == after.content) return {};
    const std::vector<Entry> olds = TRY(list(before, depth, kBefore));
    const std::vector<Entry> news = TRY(list(after, depth));
    for (size_t i = 0, j = 0; i < olds.size() || j < news.size();) {
      const int order = i == olds.size() ? 1 : j == news.size() ? -1 : olds[i].name.compare(news[j].name);
      const Entry* was = order <= 0 ? &olds[i++] : nullptr;
      const Entry* is = order >= 0 ? &news[j++] : nullptr;
      const PathStep step(path_, order <= 0 ? was->name : is->name);
      if (order == 0 && (was->kind == Kind::kFolder) == (is->kind == Kind::kFolder)) {
        const bool folder = is->kind == Kind::kFolder;
        if (folder ? was->mode != is->mode : *was != *is) TRY(report({path_, was, is}));
        if (folder) TRY(diff(*was, *is, depth + 1, report));
        continue;
      }
      if (was != nullptr) TRY(report({path_, was, nullptr}));
      if (was != nullptr && was->kind == Kind::kFolder) TRY(diff(*was, Entry(), depth + 1, report));
      if (is != nullptr) TRY(report({path_, nullptr, is}));
      if (is != nullptr && is->kind == Kind::kFolder) TRY(diff(Entry(), *is, depth + 1, report));
    }
    return {};
  }

 private:
  static constexpr uint64_t kMaxListedBytes = uint64_t{8} << 30;
  enum Side : size_t { kAfter, kBefore };

  Result<std::vector<Entry>> list(const Entry& folder, size_t depth, Side side = kAfter) {
    auto entries = reader_.list(folder);
    if (!entries) return fail_within(path_.empty() ? "the top folder" : path_, entries.error());
    entries_[side] += entries->size();
    bytes_[side] += folder.content.size;
    if ((depth > kMaxDepth && !entries->empty()) || entries_[side] > kMaxEntries || bytes_[side] > kMaxListedBytes) {
      return damaged(strf("the tree is over {} folders deep, or has over {} entries", kMaxDepth, kMaxEntries));
    }
    return entries;
  }

  const Reader& reader_;
  std::string path_;
  std::array<uint64_t, 2> entries_{};
  std::array<uint64_t, 2> bytes_{};
};

}  // namespace

Result<Reader> Reader::open(const Workspace& workspace) { return Reader(TRY(Objects::open(workspace.place()))); }

Result<std::string> Reader::read(const Content& content, size_t limit) const {
  if (content.size > limit) return Failure(Error{strf("it is larger than {} bytes", limit), {}, EFBIG});
  std::string bytes;
  bytes.reserve(content.size);
  for (const Extent& extent : content.extents) {
    bytes.resize(extent.offset);
    bytes += TRY(objects_->read(extent));
  }
  bytes.resize(content.size);
  return bytes;
}

Result<> Reader::write_to(const Content& content, int file) const {
  uint64_t end = 0;
  for (const Extent& extent : content.extents) {
    TRY(write_at(file, TRY(objects_->read(extent)), extent.offset));
    end = extent.offset + extent.size;
  }
  if (end < content.size) TRY(sys(ftruncate(file, static_cast<off_t>(content.size)), "set the file's size"));
  return {};
}

Result<std::vector<Entry>> Reader::list(const Entry& folder) const {
  if (folder.kind != Kind::kFolder) return fail_errno(ENOTDIR, "list " + folder.name);
  if (folder.content.size > kMaxListingBytes || folder.content.size != folder.content.data_bytes()) {
    return damaged("the folder's listing is malformed");
  }
  return decode_listing(TRY(read(folder.content, kMaxListingBytes)));
}

Result<std::optional<Entry>> Reader::find(const Entry& root, std::string_view path) const {
  Entry place = root;
  for (const std::string_view name : path_components(path)) {
    if (place.kind != Kind::kFolder) return std::optional<Entry>();
    const std::vector<Entry> entries = TRY(list(place));
    const Entry* next = find_entry(entries, name);
    if (next == nullptr) return std::optional<Entry>();
    place = *next;
  }
  return std::optional(std::move(place));
}

Result<> Reader::walk(const Entry& root, const Visitor& visit) const { return Traversal(*this).walk(root, 0, visit); }

Result<> Reader::diff(const Entry& before, const Entry& after,
                      const std::function<Result<>(const Change&)>& report) const {
  return Traversal(*this).diff(before, after, 0, report);
}

}  // namespace sandboxctl::workspace
