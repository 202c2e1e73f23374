#include "workspace/scan.h"

#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/beneath.h"
#include "base/file.h"
#include "workspace/listing.h"

namespace sandboxctl::workspace {
namespace {

Result<> give_up_on(Found& found, const Error& error, const Entry* previous) {
  found.fate = TRY(fate_after(error));
  if (previous != nullptr) found.previous = std::make_unique<Entry>(*previous);
  return {};
}

}  // namespace

Scan::Scan(const std::shared_ptr<Objects>& objects, const Writer& writer, const SaveOptions& options,
           const Source& source, std::string prefix, SaveReport& report)
    : objects_(*objects),
      reader_(objects),
      source_(source),
      force_(!options.live),
      counts_unselected_(prefix.empty()),
      trust_(options.live ? StatCache::Trust::kProvisional : StatCache::trust_in(source.folder)),
      report_(report),
      path_(std::move(prefix)),
      ingest_(writer, options, trust_) {}

Result<Found*> Scan::run(const Entry& previous) {
  const Folder top = TRY(OpenFolder::adopt(TRY(duplicate(source_.folder)), force_));
  TRY(scan_folder(top, source_.selection.settled(), &previous, 0, root_));
  if (root_.fate != Found::Fate::kKept) return fail("cannot list the folder that is to be saved");
  TRY(ingest_.finish());
  return &root_;
}

Result<Scan::Folder> Scan::enter(const Folder& folder, const std::string& name) const {
  return OpenFolder::adopt(TRY(open_beneath(folder->fd(), name, O_PATH | O_DIRECTORY)), force_);
}

Result<> Scan::scan_folder(const Folder& folder, const Selection& selection, const Entry* previous, size_t depth,
                           Found& found) {
  auto names = list_directory(folder->fd());
  if (!names) return give_up_on(found, names.error(), previous);
  std::ranges::sort(*names, {}, &DirectoryEntry::name);
  // The previous listing only spares work, so damage to it must not cost today's files.
  std::vector<Entry> before;
  if (previous != nullptr) before = reader_.list(*previous).value_or(std::vector<Entry>());

  std::vector<const Entry*> carried;
  for (const Entry& entry : selection.untouched.exhausted() ? std::span<const Entry>() : before) {
    const Selection here = selection.enter(entry.name);
    if (here.untouched.matched() && !here.keep && !here.discard.matched()) carried.push_back(&entry);
  }

  // They must never move.
  found.children.reserve(carried.size() + std::min<size_t>(names->size(), kMaxEntries - entries_));
  for (const Entry* entry : carried) {
    found.children.push_back({.fate = Found::Fate::kCarried, .previous = std::make_unique<Entry>(*entry)});
  }
  for (DirectoryEntry& name : *names) {
    const PathStep step(path_, name.name);
    const Selection here = selection.enter(name.name);
    if (name.type == S_IFDIR ? !here.reachable() : !here.selected()) {
      if (counts_unselected_) TRY(count_unselected(folder, name.name, here, depth));
    } else if (entries_ == kMaxEntries || (name.type == S_IFDIR && depth == kMaxDepth)) {
      report_.over_limit.add(path_);
    } else {
      ++entries_;
      Found& child = found.children.emplace_back();
      child.entry.name = std::move(name.name);
      child.entry.kind = name.type == S_IFDIR ? Kind::kFolder : Kind::kFile;
      TRY(scan_entry(folder, here, find_entry(before, child.entry.name), depth, child));
    }
  }
  return {};
}

Result<> Scan::scan_entry(const Folder& folder, const Selection& selection, const Entry* previous, size_t depth,
                          Found& found) {
  Entry& entry = found.entry;
  if (entry.kind == Kind::kFolder) {
    TRY(ingest_.tick(0, 0));
    if (previous != nullptr && previous->kind != Kind::kFolder) previous = nullptr;
    const auto child = enter(folder, entry.name);
    if (!child) return give_up_on(found, child.error(), previous);
    describe_entry(entry, (*child)->status());
    found.only_a_way = !selection.selected();
    if (!found.only_a_way && ((*child)->status().st_mode & (S_ISUID | S_ISGID)) != 0) report_.setuid.add(path_);
    return scan_folder(*child, selection, previous, depth + 1, found);
  }

  struct stat status{};
  if (fstatat(folder->fd(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    return give_up_on(found, fail_errno(errno, "examine a file").error(), previous);
  }
  describe_entry(entry, status);
  if (S_ISREG(status.st_mode)) return scan_file(folder, status, previous, found);
  if (S_ISDIR(status.st_mode)) return give_up_on(found, Error{"it has just become a folder"}, previous);
  if (!S_ISLNK(status.st_mode)) {
    report_.special.add(path_);
    found.fate = Found::Fate::kGone;
    return {};
  }
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlinkat(folder->fd(), entry.name.c_str(), target.data(), target.size());
  if (size <= 0 || size == PATH_MAX) {
    return give_up_on(found, fail_errno(size < 0 ? errno : EINVAL, "read a link").error(), previous);
  }
  entry.kind = Kind::kSymlink;
  entry.target.assign(target.data(), static_cast<size_t>(size));
  return ingest_.tick(1, 0);
}

Result<> Scan::scan_file(const Folder& folder, const struct stat& status, const Entry* previous, Found& found) {
  const auto size = static_cast<uint64_t>(status.st_size);
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) report_.setuid.add(path_, size);
  if (status.st_nlink > 1) {
    const auto [first, is_new] = first_links_.try_emplace({status.st_dev, status.st_ino}, &found);
    if (!is_new) {
      found.same_as = first->second;
      ++first->second->later_links;
      if (previous != nullptr && !force_) found.previous = std::make_unique<Entry>(*previous);
      return ingest_.tick(1, 0);
    }
  }
  if (previous != nullptr && previous->kind == Kind::kFile && source_.cache != nullptr) {
    const auto needed = force_ ? StatCache::Trust::kFirm : StatCache::Trust::kProvisional;
    const StatCache::Row* row = source_.cache->find(status, previous->content, needed);
    if (row != nullptr && objects_.check(previous->content)) {
      found.entry.content = previous->content;
      found.row = *row;
      return ingest_.tick(1, size);
    }
  }
  if (previous != nullptr) found.previous = std::make_unique<Entry>(*previous);
  return ingest_.add(folder, found, size);
}

Result<> Scan::count_unselected(const Folder& folder, const std::string& name, const Selection& selection,
                                size_t depth) {
  struct stat status{};
  if (selection.untouched.matched() || ++unselected_ > kMaxEntries ||
      fstatat(folder->fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    return {};
  }
  Tally& tally = selection.discard.matched() ? report_.discarded : report_.left_out;
  if (!S_ISDIR(status.st_mode)) {
    const int64_t changed = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
    if (selection.discard.matched() || changed >= source_.copied_until)
      tally.add(path_, static_cast<uint64_t>(status.st_size));
    return {};
  }
  TRY(ingest_.tick(0, 0));
  const auto child = enter(folder, name);
  auto names = child ? list_directory((*child)->fd()) : Failure(child.error());
  if (!names || depth == kMaxDepth) {
    tally.add(path_);
    return {};
  }
  std::ranges::sort(*names, {}, &DirectoryEntry::name);
  for (const DirectoryEntry& entry : *names) {
    const PathStep step(path_, entry.name);
    TRY(count_unselected(*child, entry.name, selection.enter(entry.name), depth + 1));
  }
  return {};
}

}  // namespace sandboxctl::workspace
