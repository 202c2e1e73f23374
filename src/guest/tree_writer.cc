#include "guest/tree_writer.h"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/beneath.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

namespace sandboxctl::guest {
namespace {

/// No set-id bit travels: on the host the file is the operator's.
constexpr mode_t kKeptModeBits = ACCESSPERMS | S_ISVTX;

std::array<timespec, 2> times_for(int64_t modified) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t rest = modified % kSecond;
  return {{{0, UTIME_OMIT}, {modified / kSecond - (rest < 0 ? 1 : 0), rest < 0 ? rest + kSecond : rest}}};
}

/// Only the owner can set times, and only a different mode is worth failing for.
Result<> set_status(int fd, const std::string& path, mode_t mode, int64_t modified) {
  const mode_t before = TRY(stat_of(fd)).st_mode;
  if (((before ^ mode) & kKeptModeBits) != 0) {
    TRY(sys(fchmod(fd, (mode & kKeptModeBits) | (S_ISDIR(before) ? before & S_ISGID : 0)), "set the mode of {}", path));
  }
  futimens(fd, times_for(modified).data());
  return {};
}

}  // namespace

TreeWriter::TreeWriter(int root, const Stamps& present) : root_(root) {
  for (const auto& [path, stamp] : present) {
    if (stamp.withheld) continue;
    bytes_of_[stamp.id] += stamp.bytes;
    held_.bytes += stamp.bytes;
    ++held_.entries;
  }
}

Room TreeWriter::held_with(const std::string& path, uint64_t bytes) const {
  const auto old = look_at(path);
  return {held_.bytes - (old ? freed_by_removing(*old) : 0) + bytes, held_.entries + (old ? 0 : 1)};
}

Result<> TreeWriter::make_folder(const std::string& path) {
  if (const auto old = look_at(path); old && S_ISDIR(old->mode)) return {};
  const Place place = TRY(find(path));
  TRY(sys(mkdirat(place.folder.get(), place.name.c_str(), 0700), "make the folder {}", path));
  count(path, kBlockBytes);
  return {};
}

Result<> TreeWriter::finish_folder(const FolderDone& folder) const {
  const Fd opened = TRY(open_beneath(root_, folder.path, O_RDONLY | O_DIRECTORY));
  return set_status(opened.get(), folder.path, folder.mode, folder.modified);
}

Result<> TreeWriter::make_link(const LinkMade& link) {
  const Place place = TRY(find(link.path));
  TRY(sys(symlinkat(link.target.c_str(), place.folder.get(), place.draft.c_str()), "make the link {}", link.path));
  utimensat(place.folder.get(), place.draft.c_str(), times_for(link.modified).data(), AT_SYMLINK_NOFOLLOW);
  return put_draft_in_place(place, link.path, room_for_link(link.target.size()));
}

Result<> TreeWriter::make_hard_link(const HardLinkMade& link) {
  const auto file = look_at(link.existing);
  if (!file || !S_ISREG(file->mode) || !bytes_of_.contains(file->id)) {
    return fail(strf("cannot link {} to {}, which is not a file of this tree's", link.path, link.existing));
  }
  if (const auto old = look_at(link.path); old && old->id == file->id) return {};
  const Place from = TRY(find(link.existing));
  const Place place = TRY(find(link.path));
  TRY(sys(linkat(from.folder.get(), from.name.c_str(), place.folder.get(), place.draft.c_str(), 0), "make the link {}",
          link.path));
  return put_draft_in_place(place, link.path, std::nullopt);
}

Result<> TreeWriter::remove(const std::string& path) {
  const auto old = look_at(path);
  if (!old) return {};
  const Place place = TRY(find(path));
  if (unlinkat(place.folder.get(), place.name.c_str(), S_ISDIR(old->mode) ? AT_REMOVEDIR : 0) < 0) {
    return errno == ENOTEMPTY || errno == EEXIST ? Result<>() : fail_errno(errno, "remove " + path);
  }
  discount(old);
  return {};
}

Result<> TreeWriter::begin_file(const FileBegins& file) {
  if (file.path.empty()) {
    TRY(sys(ftruncate(root_, 0), "write a granted file"));
    discount(look_at(""));
    count("", file.bytes);
    file_ = TRY(duplicate(root_));
    return {};
  }
  Place place = TRY(find(file.path));
  auto draft = open_beneath(place.folder.get(), place.draft, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (!draft) return fail_errno(draft.error().errnum, "write " + file.path);
  file_ = std::move(*draft);
  file_place_ = std::move(place);
  return {};
}

Result<> TreeWriter::write(const FileData& data) const {
  TRY(sys(lseek(file_.get(), static_cast<off_t>(data.offset), SEEK_SET), "write"));
  return write_all(file_.get(), data.bytes);
}

Result<> TreeWriter::end_file(const FileBegins& file) {
  TRY(sys(ftruncate(file_.get(), static_cast<off_t>(file.size)), "write {}", file.path));
  TRY(set_status(file_.get(), file.path, file.mode, file.modified));
  file_.close();
  const auto place = std::exchange(file_place_, std::nullopt);
  return place ? put_draft_in_place(*place, file.path, file.bytes) : Result<>();
}

void TreeWriter::abandon_file() {
  file_.close();
  if (file_place_) unlinkat(file_place_->folder.get(), file_place_->draft.c_str(), 0);
  file_place_.reset();
}

Result<TreeWriter::Place> TreeWriter::find(const std::string& path) const {
  const size_t slash = path.rfind('/');
  Fd folder = TRY(open_beneath(root_, slash == std::string::npos ? "" : path.substr(0, slash), O_PATH | O_DIRECTORY));
  return Place{std::move(folder), path.substr(slash + 1), ".sandboxctl-" + to_hex(random_bytes(8))};
}

std::optional<Stamp> TreeWriter::look_at(const std::string& path) const {
  const auto entry = path.empty() ? duplicate(root_) : open_beneath(root_, path, O_PATH | O_NOFOLLOW);
  const auto status = entry ? stat_of(entry->get()) : Failure(entry.error());
  return status ? std::optional(Stamp::of(*status)) : std::nullopt;
}

uint64_t TreeWriter::freed_by_removing(const Stamp& entry) const {
  const auto counted = bytes_of_.find(entry.id);
  return counted != bytes_of_.end() && (S_ISDIR(entry.mode) || entry.names == 1) ? counted->second : 0;
}

Result<> TreeWriter::put_draft_in_place(const Place& place, const std::string& path, std::optional<uint64_t> bytes) {
  const auto old = look_at(path);
  if (renameat(place.folder.get(), place.draft.c_str(), place.folder.get(), place.name.c_str()) < 0) {
    const int errnum = errno;
    unlinkat(place.folder.get(), place.draft.c_str(), 0);
    return fail_errno(errnum, "replace " + path);
  }
  discount(old);
  count(path, bytes);
  return {};
}

void TreeWriter::count(const std::string& path, std::optional<uint64_t> bytes) {
  ++held_.entries;
  const auto made = bytes ? look_at(path) : std::nullopt;
  if (!made) return;
  // Its number may be that of a counted file which someone else has removed.
  held_.bytes = held_.bytes - std::exchange(bytes_of_[made->id], *bytes) + *bytes;
}

void TreeWriter::discount(const std::optional<Stamp>& entry) {
  if (!entry || !bytes_of_.contains(entry->id)) return;
  if (held_.entries > 0) --held_.entries;
  held_.bytes -= freed_by_removing(*entry);
  if (S_ISDIR(entry->mode) || entry->names == 1) bytes_of_.erase(entry->id);
}

}  // namespace sandboxctl::guest
