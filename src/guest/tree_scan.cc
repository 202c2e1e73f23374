#include "guest/tree_scan.h"

#include <unistd.h>

#include <algorithm>

#include "base/beneath.h"
#include "base/file.h"

namespace sandboxctl::guest {
namespace {

int64_t in_nanoseconds(const timespec& time) {
  constexpr int64_t kSecond = 1'000'000'000;
  constexpr int64_t kFurthest = INT64_MAX / kSecond - 1;
  return std::clamp<int64_t>(time.tv_sec, -kFurthest, kFurthest) * kSecond + time.tv_nsec;
}

struct Unscanned {
  std::string path;
  Globs withheld;
};

Result<> scan_folder(int root, const Unscanned& place, Scan& scan, std::vector<Unscanned>& waiting) {
  const Fd folder = TRY(open_beneath(root, place.path, O_RDONLY | O_DIRECTORY));
  for (const DirectoryEntry& entry : TRY(list_directory(folder.get()))) {
    std::string path = place.path.empty() ? entry.name : place.path + "/" + entry.name;
    struct stat status{};
    if (fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
      if (errno == ENOENT) continue;
      return fail_errno(errno, "examine " + path);
    }
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) continue;
    if (path.size() > kMaxTreePath) {
      scan.problems.push_back(strf("a path under {:.100} is longer than {} bytes", path, kMaxTreePath));
      continue;
    }
    Globs inner = place.withheld.enter(entry.name);
    Stamp stamp = Stamp::of(status);
    // A link travels, so that init can mask what it leads to.
    stamp.withheld = inner.matched() && !S_ISLNK(status.st_mode);
    scan.entries.emplace(path, stamp);
    if (S_ISDIR(status.st_mode) && !stamp.withheld) waiting.push_back({std::move(path), std::move(inner)});
  }
  return {};
}

}  // namespace

Stamp Stamp::of(const struct stat& status) {
  const auto size = static_cast<uint64_t>(status.st_size);
  uint64_t bytes = in_whole_blocks(static_cast<uint64_t>(status.st_blocks) * 512);
  if (!S_ISREG(status.st_mode)) bytes = S_ISDIR(status.st_mode) ? kBlockBytes : room_for_link(size);
  return {.mode = status.st_mode,
          .id = {status.st_dev, status.st_ino},
          .size = size,
          .names = status.st_nlink,
          .modified = in_nanoseconds(status.st_mtim),
          .changed = in_nanoseconds(status.st_ctim),
          .bytes = bytes};
}

bool Stamp::is_unchanged_in(const Stamp& later) const {
  return mode == later.mode && id == later.id && size == later.size && modified == later.modified &&
         changed == later.changed;
}

Result<Scan> scan_tree(int root, const Globs& withheld) {
  Scan scan;
  Stamp& top = scan.entries[""] = Stamp::of(TRY(stat_of(root)));
  top.withheld = withheld.matched();
  if (!S_ISDIR(top.mode)) return scan;
  top.bytes = 0;
  std::vector<Unscanned> waiting;
  if (!top.withheld) waiting.push_back({"", withheld});
  while (!waiting.empty()) {
    const Unscanned place = std::move(waiting.back());
    waiting.pop_back();
    const auto scanned = scan_folder(root, place, scan, waiting);
    if (scanned) continue;
    const int errnum = scanned.error().errnum;
    if (errnum == EACCES) {
      scan.entries[place.path].withheld = true;
    } else if (errnum != ENOENT && errnum != ENOTDIR && errnum != ELOOP) {  // Else it has just been moved.
      return Failure(scanned.error());
    }
  }
  return scan;
}

std::vector<std::pair<uint64_t, uint64_t>> data_extents(int file, uint64_t size) {
  std::vector<std::pair<uint64_t, uint64_t>> extents;
  for (uint64_t at = 0; at < size;) {
    const off_t data = lseek(file, static_cast<off_t>(at), SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    const off_t hole = data < 0 ? -1 : lseek(file, data, SEEK_HOLE);
    const uint64_t start = data < 0 ? at : static_cast<uint64_t>(data) / kBlockBytes * kBlockBytes;
    if (start >= size) break;
    at = in_whole_blocks(hole <= data ? size : std::min(size, static_cast<uint64_t>(hole)));
    extents.emplace_back(start, at);
  }
  return extents;
}

}  // namespace sandboxctl::guest
