#include "workspace/save.h"

#include "workspace/listing.h"
#include "workspace/records.h"
#include "workspace/scan.h"

namespace sandboxctl::workspace {
namespace {

/// Each hard link repeats its file's extents. Past this many repeats beyond the first of each, links are dropped.
constexpr uint64_t kMaxRepeatedExtents = uint64_t{1} << 22;

/// Adds to the totals an entry that comes from the previous snapshot.
Result<> count_carried(const Reader& reader, const Entry& top, Trees& trees) {
  std::set<uint64_t> groups;
  const auto count = [&](const std::string& /*path*/, const Entry& entry) -> Result<bool> {
    if (entry.kind == Kind::kFolder) return true;
    ++trees.files;
    if (entry.link_group == 0 || groups.insert(entry.link_group).second) trees.bytes += entry.content.data_bytes();
    return false;
  };
  return TRY(count("", top)) ? reader.walk(top, count) : Result<>();
}

/// Turns what a Scan found into listings, from the leaves up.
class Assembly {
 public:
  Assembly(Reader reader, const Writer& writer, std::string prefix, Saved& saved)
      : reader_(std::move(reader)), writer_(writer), path_(std::move(prefix)), saved_(saved) {}

  Result<Content> assemble(Found& folder) {
    std::vector<Entry> entries;
    entries.reserve(folder.children.size());
    for (Found& child : folder.children) {
      const PathStep step(path_, child.entry.name);
      if (child.fate == Found::Fate::kKept && child.entry.kind == Kind::kFolder) TRY(close_folder(child));
      if (child.same_as != nullptr) copy_link(child);
      if (child.fate == Found::Fate::kOverLimit) saved_.report.over_limit.add(path_);
      if (child.fate == Found::Fate::kUnreadable) saved_.report.unreadable.add(path_);
      if (child.previous && (child.fate == Found::Fate::kUnreadable || child.fate == Found::Fate::kCarried)) {
        // The totals are only for show, so they are no reason to fail.
        std::ignore = count_carried(reader_, *child.previous, saved_.trees);
        entries.push_back(std::move(*child.previous));
      }
      if (child.fate != Found::Fate::kKept) continue;
      if (child.entry.kind != Kind::kFolder) ++saved_.trees.files;
      if (child.entry.kind == Kind::kFile && child.same_as == nullptr) {
        saved_.trees.bytes += child.entry.content.data_bytes();
      }
      if (child.row.inode != 0) rows.push_back(child.row);
      if (child.later_links > 0) {
        // Named after its first path, so that the same tree always gives the same listing.
        child.entry.link_group = DigestHash()(digest_of(path_)) | 1;
        entries.push_back(child.entry);
      } else {
        entries.push_back(std::move(child.entry));
      }
    }
    return writer_.add_listing(std::move(entries));
  }

  std::vector<StatCache::Row> rows;

 private:
  Result<> close_folder(Found& folder) {
    auto content = assemble(folder);
    if (!content && content.error().errnum == E2BIG) {
      folder.fate = Found::Fate::kOverLimit;
      return {};
    }
    folder.entry.content = TRY(std::move(content));
    if (folder.only_a_way && folder.entry.content.size == 0) folder.fate = Found::Fate::kGone;
    return {};
  }

  void copy_link(Found& link) {
    const Found& first = *link.same_as;
    link.fate = first.fate == Found::Fate::kGone ? Found::Fate::kUnreadable : first.fate;
    if (link.fate != Found::Fate::kKept) return;
    const size_t repeats = std::max<size_t>(first.entry.content.extents.size(), 1) - 1;
    if (repeated_ + repeats > kMaxRepeatedExtents) {
      link.fate = Found::Fate::kOverLimit;
      return;
    }
    repeated_ += repeats;
    std::string name = std::move(link.entry.name);
    link.entry = first.entry;
    link.entry.name = std::move(name);
  }

  Reader reader_;
  const Writer& writer_;
  std::string path_;
  Saved& saved_;
  uint64_t repeated_ = 0;
};

Result<> count_changes(const Reader& reader, const Entry& before, const Entry& after, const std::string& prefix,
                       SaveReport& report) {
  auto counted = reader.diff(before, after, [&](const Change& change) -> Result<> {
    const bool on_both_sides = change.before != nullptr && change.after != nullptr;
    const Entry& entry = change.after != nullptr ? *change.after : *change.before;
    const bool folder = entry.kind == Kind::kFolder;
    if (folder && !on_both_sides && entry.content.size != 0) return {};
    Tally& tally = on_both_sides ? report.modified : change.after != nullptr ? report.added : report.removed;
    tally.add(prefix + change.path, folder ? 0 : entry.content.data_bytes());
    return {};
  });
  if (counted || !is_damage(counted.error())) return counted;
  report.modified.add(prefix + ".");  // The previous snapshot is damaged, so this one is needed.
  return {};
}

}  // namespace

void Tally::add(std::string_view path, uint64_t size) {
  ++count;
  bytes += size;
  if (names.size() < kMaxNames) names.emplace_back(path);
}

Result<Saved> save(const Workspace& workspace, const Snapshot* previous, const SaveOptions& options) {
  const auto objects = TRY(Objects::open(workspace.place()));
  const Writer writer(objects);
  const Trees before = previous != nullptr ? previous->trees : Trees();
  Saved saved{.pin = objects->pin()};

  const auto save_root = [&](const Source& source, const Entry& old, const std::string& prefix) -> Result<Content> {
    if (source.folder < 0) {
      TRY(count_carried(Reader(objects), old, saved.trees));
      return old.content;
    }
    Scan scan(objects, writer, options, source, prefix, saved.report);
    Assembly assembly(Reader(objects), writer, prefix, saved);
    Content content = TRY(assembly.assemble(*TRY(scan.run(old))));
    if (source.cache != nullptr) source.cache->replace(std::move(assembly.rows));
    return content;
  };
  saved.trees.workspace.content = TRY(save_root(options.workspace, before.workspace, ""));
  saved.trees.home.content = TRY(save_root(options.home, before.home, "~"));
  saved.report.stored_bytes = TRY(writer.finish());

  const Reader reader = saved.report.stored_bytes == 0 ? Reader(objects) : TRY(Reader::open(workspace));
  TRY(count_changes(reader, before.workspace, saved.trees.workspace, "", saved.report));
  TRY(count_changes(reader, before.home, saved.trees.home, "~/", saved.report));
  return saved;
}

}  // namespace sandboxctl::workspace
