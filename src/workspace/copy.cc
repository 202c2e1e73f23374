#include "workspace/copy.h"

#include <sys/sendfile.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"

namespace sandboxctl::workspace {
namespace {

Result<> copy_content(int from, int to, const struct stat& status) {
  const bool may_have_holes = status.st_blocks * 512 < status.st_size;
  for (off_t offset = 0; offset < status.st_size;) {
    off_t end = status.st_size;
    if (may_have_holes) {
      offset = lseek(from, offset, SEEK_DATA);
      if (offset < 0 && errno == ENXIO) break;  // Only a hole is left.
      end = TRY(sys(lseek(from, TRY(sys(offset, "find its data")), SEEK_HOLE), "find its holes"));
      TRY(sys(lseek(to, offset, SEEK_SET), "skip a hole"));
    }
    while (offset < end) {
      const auto moved = uninterrupted([&] { return sendfile(to, from, &offset, static_cast<size_t>(end - offset)); });
      if (TRY(sys(moved, "copy it")) == 0) return {};  // It has shrunk.
    }
  }
  if (may_have_holes) TRY(sys(ftruncate(to, status.st_size), "set its length"));
  return {};
}

Result<> copy_attributes(int to, const struct stat& status) {
  const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
  TRY(sys(fchmod(to, status.st_mode & 0777), "set its mode"));
  TRY(sys(futimens(to, times.data()), "set its times"));
  return {};
}

Result<> copy_link(int from, int to, const std::string& name) {
  const std::string target = TRY(read_link(from, name));
  TRY(sys(symlinkat(target.c_str(), to, name.c_str()), "make the link"));
  return {};
}

class Copier {
 public:
  explicit Copier(int root) : root_(root) {}

  Result<CopyReport> copy(int from, const Globs& left_out, const Selection& restored) {
    if (const auto copied = copy_entries(from, root_, left_out, restored.settled(), 0); !copied) {
      return fail_within(at_.empty() ? "." : at_, copied.error());
    }
    return report_;
  }

 private:
  Result<> copy_entries(int from, int to, const Globs& left_out, const Selection& restored, int depth) {
    if (restored.selected() && restored.discard.exhausted() && restored.untouched.exhausted()) return {};
    if (depth > kMaxCopyDepth) return fail(strf("it lies more than {} folders deep", kMaxCopyDepth));
    const std::string folder = at_;
    for (const DirectoryEntry& entry : TRY(list_directory(from))) {
      const Globs inner = left_out.enter(entry.name);
      const Selection here = restored.enter(entry.name);
      if ((inner.matched() && entry.type != S_IFLNK) || (here.selected() && entry.type != S_IFDIR)) continue;
      at_ = join_path(folder, entry.name);
      const auto copied = entry.type == S_IFDIR ? copy_subfolder(from, to, entry.name, inner, here, depth)
                                                : copy_entry(from, to, entry);
      // It is gone since it was listed, or the restored part has something else, or nothing, in its place.
      const int errnum = copied ? ENOENT : copied.error().errnum;
      if (errnum != ENOENT && errnum != EEXIST && errnum != ELOOP && errnum != ENOTDIR) return copied;
    }
    at_ = folder;
    return {};
  }

  Result<> copy_subfolder(int from, int to, const std::string& name, const Globs& left_out, const Selection& restored,
                          int depth) {
    const auto source = open_beneath(from, name, O_RDONLY | O_DIRECTORY);
    if (!source) return restored.selected() ? Result<>() : Failure(source.error());
    const bool is_new = !restored.selected() && mkdirat(to, name.c_str(), 0700) == 0;
    if (!is_new && !restored.selected() && errno != EEXIST) return fail_errno(errno, "make the folder");
    const auto copy = open_beneath(to, name, O_RDONLY | O_DIRECTORY);
    if (!copy) return copy.error().errnum == EACCES ? Result<>() : Failure(copy.error());
    const struct stat status = TRY(stat_of(is_new ? source->get() : copy->get()));
    if ((status.st_mode & 0700) != 0700) TRY(sys(fchmod(copy->get(), 0700), "open the folder"));
    TRY(copy_entries(source->get(), copy->get(), left_out, restored, depth + 1));
    return copy_attributes(copy->get(), status);
  }

  Result<> copy_entry(int from, int to, const DirectoryEntry& entry) {
    if (entry.type == S_IFLNK) return copy_link(from, to, entry.name);
    if (entry.type != S_IFREG) {
      ++report_.special_files;
      return {};
    }
    const Fd source = TRY(open_beneath(from, entry.name, O_RDONLY));
    const struct stat status = TRY(stat_of(source.get()));
    if (!S_ISREG(status.st_mode)) return fail("it changed while it was being copied");
    if (status.st_nlink > 1 && link_to_earlier_copy(status, to, entry.name)) return {};
    const Fd copy = TRY(open_beneath(to, entry.name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    if (status.st_nlink > 1) copies_.try_emplace({status.st_dev, status.st_ino}, at_);
    TRY(copy_content(source.get(), copy.get(), status));
    return copy_attributes(copy.get(), status);
  }

  bool link_to_earlier_copy(const struct stat& status, int to, const std::string& name) {
    const auto first = copies_.find({status.st_dev, status.st_ino});
    return first != copies_.end() && linkat(root_, ("./" + first->second).c_str(), to, name.c_str(), 0) == 0;
  }

  int root_;
  CopyReport report_;
  std::map<std::pair<dev_t, ino_t>, std::string> copies_;  // Of the files that have several names.
  std::string at_;                                         // What is being copied, for an error.
};

}  // namespace

Result<CopyReport> copy_folder(int from, int to, const Globs& left_out, const Selection& restored) {
  return Copier(to).copy(from, left_out, restored);
}

Result<> copy_file(int from, int to) { return copy_content(from, to, TRY(stat_of(from))); }

}  // namespace sandboxctl::workspace
