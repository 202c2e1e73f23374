#include "project/placing.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ranges>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "workspace/copy.h"

namespace sandboxctl::project {
namespace {

/// Files are written this many at a time. A full batch is synced in one call.
constexpr size_t kBatchFiles = 128;

/// For the file systems that have no O_TMPFILE, such as NFS.
std::string draft_name(size_t step) { return strf(".sandboxctl-apply-{}", step); }

/// An ordinary user can only choose among their own groups, and need not.
Result<> give_to(int file, const Owner& owner) {
  if (fchownat(file, "", owner.user, owner.group, AT_EMPTY_PATH) == 0 || errno == EPERM || errno == EINVAL) return {};
  return fail_errno(errno, "set its owner");
}

Result<Owner> owner_for(const Item& item, int parent) {
  if (item.owner) return *item.owner;
  const struct stat status = TRY(stat_of(parent));
  const bool inherits = geteuid() == 0 || (status.st_mode & S_ISGID) != 0;
  return inherits ? Owner{status.st_uid, status.st_gid} : Owner{geteuid(), getegid()};
}

class Placer {
 public:
  Placer(const HostProject& project, const Steps& steps, bool back) : project_(project), steps_(steps), back_(back) {}

  Result<> run(const Paths& staying) {
    std::vector<size_t> given;
    for (size_t step = 0; step < steps_.changes.size(); ++step) {
      if (back_) remove_draft(step);
      if (!staying.contains(path(step))) given.push_back(step);
    }
    std::vector<size_t> by_path = given;
    std::ranges::sort(by_path, {}, [&](size_t step) -> const std::string& { return path(step); });

    for (const size_t step : by_path | std::views::reverse) {
      if (from(step) && !is_replaced(step)) TRY(at(step, &Placer::remove));
    }
    for (const size_t step : by_path) {
      if (to(step) && to(step)->is_folder()) TRY(at(step, &Placer::make));
    }
    for (const size_t step : given) {
      if (to(step) && !to(step)->is_folder()) TRY(at(step, to(step)->is_link() ? &Placer::make : &Placer::write));
      if (batch_.size() == kBatchFiles) TRY(link_batch());
    }
    TRY(link_batch());
    return sync_folders();
  }

 private:
  struct Spot {
    size_t step;
    Fd parent;
    std::string name;
    Fd file;
    bool is_named = false;
  };

  const std::string& path(size_t step) const { return steps_.changes[step].path; }
  const std::optional<Item>& from(size_t step) const {
    return back_ ? steps_.changes[step].after : steps_.changes[step].before;
  }
  const std::optional<Item>& to(size_t step) const {
    return back_ ? steps_.changes[step].before : steps_.changes[step].after;
  }
  bool is_replaced(size_t step) const { return from(step) && to(step) && from(step)->is_file() && to(step)->is_file(); }

  Result<> at(size_t step, Result<> (Placer::*work)(Spot&)) {
    auto parent = project_.open_parent(path(step));
    if (!parent) {
      const int errnum = parent.error().errnum;
      // Nothing was written where the way is closed.
      if (back_ && (errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == EACCES)) return {};
      return fail_within(path(step), parent.error());
    }
    Spot spot{step, std::move(*parent), last_component(path(step))};
    const auto done = (this->*work)(spot);
    if (done || (back_ && done.error().errnum == ENAMETOOLONG)) return {};
    return fail_within(path(step), done.error());
  }

  /// Whether the step may go on: the spot is empty, or holds what the step expects.
  Result<bool> is_free(const Spot& spot, const std::optional<Item>& expected) const {
    const auto has = TRY(look_at(spot.parent.get(), spot.name));
    bool fits = has ? expected && (has->mode & S_IFMT) == (expected->mode & S_IFMT) : back_ || !expected;
    if (fits && has && has->is_link()) fits = has->text == expected->text;
    if (fits && has && has->is_file() && has->id != expected->id) {
      const Fd file = TRY(open_beneath(spot.parent.get(), spot.name, O_RDONLY));
      const Fd copy = TRY(open_beneath(steps_.copies, copy_name(spot.step, back_), O_RDONLY));
      fits = has->is_executable() == expected->is_executable() && TRY(same_bytes(file.get(), copy.get()));
    }
    if (fits || back_) return fits;
    return fail("it changed on the host just now", "try again");
  }

  Result<> remove(Spot& spot) {
    if (!TRY(is_free(spot, from(spot.step))) || !TRY(look_at(spot.parent.get(), spot.name))) return {};
    if (unlinkat(spot.parent.get(), spot.name.c_str(), from(spot.step)->is_folder() ? AT_REMOVEDIR : 0) == 0) return {};
    return errno == ENOENT || errno == ENOTEMPTY ? Result<>() : fail_errno(errno, "remove it");
  }

  /// A folder or a link. One that an interrupted take_back() made still needs its owner.
  Result<> make(Spot& spot) {
    const Item& item = *to(spot.step);
    const int parent = spot.parent.get();
    const char* name = spot.name.c_str();
    if (TRY(is_free(spot, std::nullopt))) {
      TRY(sys(item.is_link() ? symlinkat(item.text.c_str(), parent, name)
                             : mkdirat(parent, name, (item.mode & 0777) | 0700),
              "make it"));
    } else if (!alike(TRY(look_at(parent, spot.name)), item)) {
      return {};
    }
    const Fd made = TRY(open_beneath(parent, spot.name, item.is_link() ? O_PATH | O_NOFOLLOW : O_RDONLY | O_DIRECTORY));
    TRY(give_to(made.get(), TRY(owner_for(item, parent))));
    if (item.is_folder() && item.owner) fchmod(made.get(), item.mode & 07777);  // Not if it is another user's.
    return {};
  }

  Result<> write(Spot& spot) {
    if (back_ && !TRY(is_free(spot, expected_by(spot)))) return {};
    const Item& item = *to(spot.step);
    const mode_t mode = item.owner ? 0600 : (item.mode & 0777) | S_IRUSR;  // A new file gets the umask.
    auto file = open_beneath(spot.parent.get(), "", O_WRONLY | O_TMPFILE, mode);
    if (!file && file.error().errnum == EOPNOTSUPP) {
      spot.is_named = true;
      file = open_beneath(spot.parent.get(), draft_name(spot.step), O_WRONLY | O_CREAT | O_EXCL, mode);
    }
    if (!file) return fail_errno(file.error().errnum, "write in its folder");
    spot.file = std::move(*file);
    TRY(workspace::copy_file(TRY(open_beneath(steps_.copies, copy_name(spot.step, !back_), O_RDONLY)).get(),
                             spot.file.get()));
    TRY(give_to(spot.file.get(), TRY(owner_for(item, spot.parent.get()))));
    if (item.owner) TRY(sys(fchmod(spot.file.get(), item.mode & 0777), "set its mode"));
    batch_.push_back(std::move(spot));
    return {};
  }

  std::optional<Item> expected_by(const Spot& spot) const {
    return is_replaced(spot.step) ? from(spot.step) : std::nullopt;
  }

  Result<> link_batch() {
    if (batch_.size() == kBatchFiles) TRY(sys(syncfs(batch_[0].file.get()), "sync the project"));
    for (const Spot& spot : batch_) TRY(sys(fsync(spot.file.get()), "sync {}", path(spot.step)));
    for (const Spot& spot : batch_) {
      if (const auto linked = link(spot); !linked) return fail_within(path(spot.step), linked.error());
    }
    batch_.clear();
    return {};
  }

  Result<> link(const Spot& spot) const {
    const int parent = spot.parent.get();
    const char* name = spot.name.c_str();
    const std::string draft = draft_name(spot.step);
    if (!TRY(is_free(spot, expected_by(spot)))) {
      remove_draft(spot.step);
      return {};
    }
    if (spot.is_named) {
      TRY(sys(renameat(parent, draft.c_str(), parent, name), "put it in place"));
      return {};
    }
    const std::string unnamed = descriptor_path(spot.file.get());
    if (is_replaced(spot.step)) {
      // Only a rename replaces a file at one stroke, and that needs a name, which is to be outside the project. From
      // another file system the file is missing for the moment between two calls.
      if (linkat(AT_FDCWD, unnamed.c_str(), steps_.copies, draft.c_str(), AT_SYMLINK_FOLLOW) == 0 &&
          renameat(steps_.copies, draft.c_str(), parent, name) == 0) {
        return {};
      }
      if (unlinkat(parent, name, 0) < 0 && errno != ENOENT) return fail_errno(errno, "replace it");
    }
    TRY(sys(linkat(AT_FDCWD, unnamed.c_str(), parent, name, AT_SYMLINK_FOLLOW), "put it in place"));
    return {};
  }

  void remove_draft(size_t step) const {
    unlinkat(steps_.copies, draft_name(step).c_str(), 0);
    if (const auto parent = project_.open_parent(path(step))) unlinkat(parent->get(), draft_name(step).c_str(), 0);
  }

  Result<> sync_folders() const {
    std::set<std::string_view> synced;
    for (const Change& change : steps_.changes) {
      if (!synced.insert(folder_of(change.path)).second) continue;
      const auto parent = project_.open_parent(change.path);
      if (parent) TRY(sys(fsync(parent->get()), "sync the folder of {}", change.path));
    }
    return {};
  }

  const HostProject& project_;
  const Steps& steps_;
  const bool back_;
  std::vector<Spot> batch_;
};

}  // namespace

std::string copy_name(size_t step, bool after) { return strf("{}-{}", after ? "new" : "old", step); }

Result<> place(const HostProject& project, const Steps& steps) { return Placer(project, steps, false).run({}); }

Result<> take_back(const HostProject& project, const Steps& steps, const Paths& staying) {
  return Placer(project, steps, true).run(staying);
}

Result<bool> same_bytes(int one, int other) {
  const struct stat status = TRY(stat_of(one));
  if (!S_ISREG(status.st_mode) || status.st_size != TRY(stat_of(other)).st_size) return false;
  const auto next_data = [&](int file, off_t offset) {
    const off_t found = lseek(file, offset, SEEK_DATA);
    return found >= 0 ? found : errno == ENXIO ? status.st_size : offset;
  };
  const auto length = static_cast<size_t>(std::min(status.st_size, off_t{1} << 16));
  std::string ones(length, '\0');
  std::string others(length, '\0');
  for (off_t at = 0; (at = std::min(next_data(one, at), next_data(other, at))) < status.st_size;) {
    const ssize_t got = TRY(sys(pread(one, ones.data(), length, at), "read"));
    const auto size = static_cast<size_t>(got);
    if (got == 0 || TRY(sys(pread(other, others.data(), size, at), "read")) != got) return false;
    if (ones.compare(0, size, others, 0, size) != 0) return false;
    at += got;
  }
  return true;
}

}  // namespace sandboxctl::project
