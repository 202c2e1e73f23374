#include "workspace/reconcile.h"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "workspace/listing.h"
#include "workspace/open_folder.h"

namespace sandboxctl::workspace {
namespace {

std::array<timespec, 2> times_of(const Entry& entry) {
  const timespec time{entry.modified.seconds, entry.modified.nanoseconds};
  return {time, time};
}

bool has_time_of(const struct stat& status, const Entry& entry) {
  return status.st_mtim.tv_sec == entry.modified.seconds && status.st_mtim.tv_nsec == entry.modified.nanoseconds;
}

Result<> make_writable(int folder) {
  const mode_t mode = TRY(stat_of(folder)).st_mode;
  return (mode & 0700) == 0700 ? Result<>() : set_mode(folder, mode | 0700);
}

Result<> remove_entry(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0) return {};
  return errno == EISDIR ? remove_tree(folder, name) : fail_errno(errno, "remove " + name);
}

class Reconciler {
 public:
  Reconciler(const Reader& reader, int top, const RestoreOptions& options, RestoreReport& report)
      : reader_(reader), top_(top), options_(options), report_(report), trust_(StatCache::trust_in(top)) {}

  Result<> run(const Wanted& root) {
    TRY(make_writable(top_));
    if (auto filled = fill(top_, root, options_.selection.untouched, 0); !filled) {
      return fail_within(failed_at_.empty() ? "." : failed_at_, filled.error());
    }
    for (const auto& [path, mode] : closed_folders_) TRY(set_mode(TRY(open_made(path)).get(), mode));
    if (options_.cache == nullptr) return {};
    // Nobody else has written yet, so it is enough that the clock has moved on by now.
    const int64_t now = StatCache::now();
    std::erase_if(rows_, [&](const StatCache::Row& row) { return !StatCache::is_settled(row, now); });
    options_.cache->replace(std::move(rows_));
    return {};
  }

 private:
  struct FirstLink {
    std::string path;
    const Entry* entry;
    ino_t inode;
  };

  /// A name at a time, since the path may be longer than the kernel takes.
  Result<Fd> open_made(std::string_view path) const {
    Fd folder = TRY(duplicate(top_));
    for (const std::string_view name : path_components(path)) {
      folder = TRY(open_beneath(folder.get(), std::string(name), O_PATH | O_DIRECTORY));
    }
    return folder;
  }

  Result<> fill(int folder, const Wanted& wanted, const Globs& untouched, size_t depth) {
    const auto name_of = [](const Wanted& child) -> const std::string& { return child.entry.name; };
    std::vector<bool> present(wanted.children.size());
    for (const DirectoryEntry& entry : TRY(list_directory(folder))) {
      const auto child = std::ranges::lower_bound(wanted.children, entry.name, {}, name_of);
      if (child != wanted.children.end() && child->entry.name == entry.name) {
        present[static_cast<size_t>(child - wanted.children.begin())] = true;
      } else if (!options_.keep_others) {
        TRY(remove_other(folder, entry, untouched.enter(entry.name), depth));
      }
    }
    for (size_t i = 0; i < wanted.children.size(); ++i) {
      const Wanted& child = wanted.children[i];
      const PathStep step(path_, child.entry.name);
      auto placed = place(folder, child, present[i], untouched, depth);
      if (!placed && failed_at_.empty()) failed_at_ = path_;
      TRY(std::move(placed));
    }
    return {};
  }

  Result<> remove_other(int folder, const DirectoryEntry& entry, const Globs& untouched, size_t depth) {
    if (untouched.matched()) return {};
    if (entry.type == S_IFDIR && !untouched.exhausted() && depth < kMaxDepth) {
      const Fd child = TRY(open_beneath(folder, entry.name, O_PATH | O_DIRECTORY));
      TRY(make_writable(child.get()));
      TRY(fill(child.get(), Wanted(), untouched, depth + 1));
      if (!TRY(list_directory(child.get())).empty()) return {};
    }
    ++report_.removed;
    return remove_entry(folder, entry.name);
  }

  Result<> place(int folder, const Wanted& wanted, bool present, const Globs& untouched, size_t depth) {
    const Entry& entry = wanted.entry;
    struct stat status{};
    if (present) TRY(sys(fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "examine it"));
    if (entry.kind == Kind::kFolder) {
      if (present && !S_ISDIR(status.st_mode)) TRY(remove_entry(folder, entry.name));
      if (!S_ISDIR(status.st_mode)) TRY(sys(mkdirat(folder, entry.name.c_str(), 0700), "make the folder"));
      return place_folder(folder, wanted, untouched.enter(entry.name), depth + 1);
    }

    bytes_ += entry.content.data_bytes();
    if (options_.progress) options_.progress(++files_, bytes_);
    const FirstLink* first = first_link(entry);
    const bool in_place = entry.kind == Kind::kSymlink ? is_same_symlink(folder, status, entry)
                          : first != nullptr           ? present && status.st_ino == first->inode
                                                       : keep_file(status, entry);
    if (!in_place) {
      ++report_.written;
      if (present) TRY(remove_entry(folder, entry.name));
      if (entry.kind == Kind::kSymlink) return make_symlink(folder, entry);
      if (first != nullptr) return make_link(folder, entry, first->path);
      status = TRY(make_file(folder, entry));
    }
    if (entry.link_group != 0) first_links_.try_emplace(entry.link_group, FirstLink{path_, &entry, status.st_ino});
    return {};
  }

  Result<> place_folder(int parent, const Wanted& wanted, const Globs& untouched, size_t depth) {
    const Entry& entry = wanted.entry;
    const Fd folder = TRY(open_beneath(parent, entry.name, O_PATH | O_DIRECTORY));
    TRY(make_writable(folder.get()));
    TRY(fill(folder.get(), wanted, untouched, depth));
    const struct stat status = TRY(stat_of(folder.get()));
    if (!has_time_of(status, entry)) TRY(set_time(parent, entry));
    if ((entry.mode & S_IXUSR) == 0) {
      closed_folders_.emplace_back(path_, entry.mode);  // A later hard link may need to get in.
    } else if ((status.st_mode & 07777) != entry.mode) {
      TRY(set_mode(folder.get(), entry.mode));
    }
    return {};
  }

  const FirstLink* first_link(const Entry& entry) const {
    const auto found = first_links_.find(entry.link_group);
    return found != first_links_.end() && entry.is_same_file(*found->second.entry) ? &found->second : nullptr;
  }

  bool keep_file(const struct stat& status, const Entry& entry) {
    if (options_.cache == nullptr || status.st_mode != (S_IFREG | entry.mode) || !has_time_of(status, entry)) {
      return false;
    }
    const StatCache::Row* row = options_.cache->find(status, entry.content, StatCache::Trust::kFirm);
    if (row == nullptr) return false;
    // Files that are linked here, and not in the snapshot, must come apart.
    if (status.st_nlink > 1 && (entry.link_group == 0 || !kept_inodes_.insert(status.st_ino).second)) return false;
    rows_.push_back(*row);
    return true;
  }

  static bool is_same_symlink(int folder, const struct stat& status, const Entry& entry) {
    return S_ISLNK(status.st_mode) && has_time_of(status, entry) &&
           read_link(folder, entry.name).value_or("") == entry.target;
  }

  static Result<> set_time(int folder, const Entry& entry) {
    TRY(sys(utimensat(folder, entry.name.c_str(), times_of(entry).data(), AT_SYMLINK_NOFOLLOW), "set its time"));
    return {};
  }

  static Result<> make_symlink(int folder, const Entry& entry) {
    TRY(sys(symlinkat(entry.target.c_str(), folder, entry.name.c_str()), "make the link"));
    return set_time(folder, entry);
  }

  Result<> make_link(int folder, const Entry& entry, std::string_view first) {
    const size_t name_start = first.rfind('/') + 1;
    const Fd source = TRY(open_made(first.substr(0, name_start)));
    const std::string name(first.substr(name_start));
    TRY(sys(linkat(source.get(), name.c_str(), folder, entry.name.c_str(), 0), "make the hard link"));
    struct stat status{};
    TRY(sys(fstatat(folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "examine it"));
    rows_.push_back(StatCache::row_of(status, entry.content, trust_));
    return {};
  }

  Result<struct stat> make_file(int folder, const Entry& entry) {
    const Fd file = TRY(open_beneath(folder, entry.name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    TRY(reader_.write_to(entry.content, file.get()));
    TRY(sys(fchmod(file.get(), entry.mode), "set its mode"));
    TRY(sys(futimens(file.get(), times_of(entry).data()), "set its time"));
    const struct stat status = TRY(stat_of(file.get()));
    rows_.push_back(StatCache::row_of(status, entry.content, trust_));
    return status;
  }

  const Reader& reader_;
  int top_;
  const RestoreOptions& options_;
  RestoreReport& report_;
  StatCache::Trust trust_;
  std::string path_;
  std::string failed_at_;
  uint64_t files_ = 0;
  uint64_t bytes_ = 0;
  std::vector<StatCache::Row> rows_;
  std::unordered_map<uint64_t, FirstLink> first_links_;
  std::unordered_set<ino_t> kept_inodes_;
  std::vector<std::pair<std::string, mode_t>> closed_folders_;  // Each after those within it.
};

}  // namespace

Result<> reconcile(const Reader& reader, const Wanted& root, int folder, const RestoreOptions& options,
                   RestoreReport& report) {
  return Reconciler(reader, folder, options, report).run(root);
}

}  // namespace sandboxctl::workspace
