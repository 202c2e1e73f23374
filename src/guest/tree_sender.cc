#include "guest/tree_sender.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/beneath.h"
#include "base/file.h"
#include "base/positioned.h"

namespace sandboxctl::guest {
namespace {

/// The clock by which the kernel stamps files.
int64_t stamping_time() {
  timespec now{};
  CHECK(clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

std::string folder_above(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? std::string() : path.substr(0, slash);
}

bool was_moved(const Error& error) {
  return error.errnum == ENOENT || error.errnum == ENOTDIR || error.errnum == ELOOP;
}

bool has_several_names(const Stamp& stamp) { return S_ISREG(stamp.mode) && stamp.names > 1 && !stamp.withheld; }

}  // namespace

Result<> TreeSender::take_as_sent() {
  sent_ = TRY(scan_tree(root_, withheld_)).entries;
  is_copy_ = true;
  std::set<FileId> counted;
  int64_t newest = 0;
  for (auto& [path, stamp] : sent_) {
    if (has_several_names(stamp) && !counted.insert(stamp.id).second) stamp.bytes = 0;
    used_ += stamp.bytes;
    newest = std::max(newest, stamp.changed);
  }
  // A change within the same tick of the clock would not show.
  for (int waited_ms = 0; waited_ms < 50 && stamping_time() <= newest; ++waited_ms) usleep(1000);
  return {};
}

Result<> TreeSender::send_changes(const Send& send) {
  send_ = &send;
  first_names_.clear();
  touched_folders_.clear();
  const Scan scan = TRY(scan_tree(root_, withheld_));
  const Stamps& now = scan.entries;

  std::vector<const Stamps::value_type*> due;
  uint64_t needed = 0;
  for (const auto& entry : now) {
    const auto before = sent_.find(entry.first);
    if (before == sent_.end() || !before->second.is_unchanged_in(entry.second)) {
      due.push_back(&entry);
      needed += entry.second.bytes;
    } else if (has_several_names(entry.second)) {
      first_names_.emplace(entry.second.id, entry.first);
    }
  }

  // Removals come last where there is room, so that a transfer that is cut short loses no file that was only moved.
  const bool is_tight = used_ + needed > max_bytes_;
  TRY(remove_where([&](const std::string& path, const Stamp& before) {
    if (const auto same = now.find(path); same != now.end()) {
      if (S_ISDIR(same->second.mode) != S_ISDIR(before.mode)) return true;
      return is_tight && has_several_names(before) && !before.is_unchanged_in(same->second);
    }
    std::string above = folder_above(path);
    while (!now.contains(above)) above = folder_above(above);
    return is_tight || !S_ISDIR(now.at(above).mode);
  }));

  // What shrinks goes first. Its folder is there already, and the rest stay in order, each after its folder.
  std::ranges::stable_partition(due, [&](const auto* entry) { return entry->second.bytes < bytes_at(entry->first); });
  for (const auto* entry : due) {
    if (!entry->first.empty() && !sent_.contains(folder_above(entry->first))) continue;
    // Only while the tree is changing can something not fit. It is still due the next time.
    TRY(send_entry(entry->first, entry->second));
  }
  TRY(remove_where([&](const std::string& path, const Stamp&) { return !now.contains(path); }));
  TRY(finish_folders(now));
  if (!scan.problems.empty()) TRY(send(LeftOut{scan.problems[0]}));
  return send(TreeEnds{});
}

Result<> TreeSender::remove_where(const std::function<bool(const std::string&, const Stamp&)>& is_due) {
  for (auto entry = sent_.end(); entry != sent_.begin();) {
    --entry;
    if (entry->first.empty() || !is_due(entry->first, entry->second)) continue;
    TRY((*send_)(Removed{entry->first}));
    used_ -= entry->second.bytes;
    touched_folders_.insert(folder_above(entry->first));
    entry = sent_.erase(entry);
  }
  return {};
}

Result<> TreeSender::send_entry(const std::string& path, const Stamp& stamp) {
  if (S_ISREG(stamp.mode)) return send_file(path, stamp);
  if (!has_room(path, stamp.bytes)) return {};
  if (S_ISDIR(stamp.mode)) {
    if (!path.empty() && !sent_.contains(path)) TRY((*send_)(FolderMade{path}));
    touched_folders_.insert(path);
  } else {
    const auto link = open_beneath(root_, path, O_PATH | O_NOFOLLOW);
    const auto target = link ? read_link(link->get(), "") : Failure(link.error());
    if (!target || target->size() != stamp.size) return {};  // It has just been replaced.
    TRY((*send_)(LinkMade{path, *target, stamp.modified}));
  }
  record(path, stamp);
  return {};
}

Result<> TreeSender::send_file(const std::string& path, Stamp stamp) {
  if (const auto first = first_names_.find(stamp.id); first != first_names_.end() && !stamp.withheld) {
    TRY((*send_)(HardLinkMade{path, first->second}));
    stamp.bytes = 0;
    record(path, stamp);
    return {};
  }
  Result<Fd> file = Fd();
  if (!stamp.withheld) file = path.empty() ? duplicate(root_) : open_beneath(root_, path, O_RDONLY);
  if (!file && was_moved(file.error())) return {};
  if (!file && file.error().errnum != EACCES) return Failure(file.error());

  std::vector<std::pair<uint64_t, uint64_t>> extents;
  stamp.withheld = !file || !*file;
  if (!stamp.withheld) {
    // Once a page is on its way to the disk, the next write to it through a mapping stamps the file again.
    if (is_copy_) sync_file_range(file->get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    stamp = Stamp::of(TRY(stat_of(file->get())));
    if (!S_ISREG(stamp.mode)) return {};
    if (stamp.changed >= stamping_time()) stamp.changed = 0;  // It may change again within this tick.
    extents = data_extents(file->get(), stamp.size);
  }
  stamp.bytes = 0;
  for (const auto& [start, end] : extents) stamp.bytes += end - start;
  if (!has_room(path, stamp.bytes)) return {};

  TRY((*send_)(stamp.withheld ? FileBegins{path}
                              : FileBegins{path, stamp.mode & ALLPERMS, stamp.modified, stamp.size, stamp.bytes}));
  for (const auto& [start, end] : extents) TRY(send_data(file->get(), start, std::min(end, stamp.size)));
  TRY((*send_)(FileEnds{}));
  if (has_several_names(stamp)) first_names_.emplace(stamp.id, path);
  record(path, stamp);
  return {};
}

Result<> TreeSender::send_data(int file, uint64_t start, uint64_t end) {
  for (uint64_t at = start; at < end; at += kMaxFileData) {
    FileMessage message = FileData{at, std::string(std::min<uint64_t>(end - at, kMaxFileData), '\0')};
    std::string& bytes = std::get<FileData>(message).bytes;
    if (TRY(read_at(file, bytes.data(), bytes.size(), at)) < bytes.size()) return {};  // It has just been cut short.
    TRY((*send_)(message));
  }
  return {};
}

Result<> TreeSender::finish_folders(const Stamps& now) {
  for (const std::string& path : touched_folders_ | std::views::reverse) {
    const auto folder = now.find(path);
    if (folder == now.end() || !S_ISDIR(folder->second.mode) || !sent_.contains(path)) continue;
    const Stamp& stamp = folder->second;
    TRY((*send_)(stamp.withheld ? FolderDone{path} : FolderDone{path, stamp.mode & ALLPERMS, stamp.modified}));
  }
  return {};
}

uint64_t TreeSender::bytes_at(const std::string& path) const {
  const auto before = sent_.find(path);
  return before == sent_.end() ? 0 : before->second.bytes;
}

bool TreeSender::has_room(const std::string& path, uint64_t bytes) const {
  return used_ - bytes_at(path) + bytes <= max_bytes_;
}

void TreeSender::record(const std::string& path, Stamp stamp) {
  used_ = used_ - bytes_at(path) + stamp.bytes;
  if (!S_ISDIR(stamp.mode) || !sent_.contains(path)) touched_folders_.insert(folder_above(path));
  sent_[path] = stamp;
}

}  // namespace sandboxctl::guest
