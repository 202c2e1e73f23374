#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/wire.h"
#include "unpack/digest.h"
#include "unpack/sources.h"

namespace sandboxctl::unpack {
namespace {

class FolderCopy {
 public:
  FolderCopy(Tree& tree, dev_t device) : tree_(tree), device_(device) {}

  // The Tree refuses a path that is too deep, which bounds the recursion.
  Result<> add_contents(int folder, const std::string& path) {
    std::vector<DirectoryEntry> entries = TRY(list_directory(folder));
    std::ranges::sort(entries, {}, &DirectoryEntry::name);
    for (const auto& [name, type] : entries) {
      const int how = type == S_IFDIR || type == S_IFREG ? O_RDONLY : O_PATH | O_NOFOLLOW;
      const auto source = open_beneath(folder, name, how);
      if (!source && source.error().errnum != EACCES) return fail_within(path, source.error());
      if (source) {
        TRY(add_one(source->get(), join_path(path, name)));
      } else {
        tree_.note_unreadable(join_path(path, name));
      }
    }
    return {};
  }

  std::string finish() { return digest_.finish(); }

 private:
  Result<> add_one(int source, const std::string& path) {
    const struct stat status = TRY(stat_of(source));
    Entry entry{.kind = Entry::Kind::kSpecial, .path = path};
    if (S_ISDIR(status.st_mode)) {
      entry.kind = Entry::Kind::kFolder;
    } else if (S_ISLNK(status.st_mode)) {
      entry.kind = Entry::Kind::kSymbolicLink;
      entry.target = TRY(read_link(source, ""));
    } else if (S_ISREG(status.st_mode)) {
      entry = {Entry::Kind::kFile, path, "", status.st_mode, static_cast<uint64_t>(status.st_size), status.st_mtime};
      if (status.st_nlink > 1) {
        const auto [first, is_first] = linked_.try_emplace({status.st_dev, status.st_ino}, path);
        if (!is_first) entry = {Entry::Kind::kHardLink, path, first->second};
      }
    }
    digest_.add(wire::encode(entry));
    TRY(tree_.add(entry, [&](int file) { return copy_content(source, entry.size, file); }));
    return S_ISDIR(status.st_mode) && status.st_dev == device_ ? add_contents(source, path) : Result<>();
  }

  Result<> copy_content(int source, uint64_t left, int file) {
    while (left > 0) {
      const auto count = static_cast<size_t>(
          TRY(sys(read(source, buffer_.data(), std::min<uint64_t>(left, buffer_.size())), "read it")));
      if (count == 0) return fail("it changed while it was read");
      digest_.add({buffer_.data(), count});
      TRY(write_all(file, {buffer_.data(), count}));
      left -= count;
    }
    return {};
  }

  Tree& tree_;
  dev_t device_;
  Digest digest_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
  std::string buffer_ = std::string(size_t{256} << 10, '\0');
};

}  // namespace

Result<std::string> add_folder(int folder, Tree& tree) {
  FolderCopy copy(tree, TRY(stat_of(folder)).st_dev);
  TRY(copy.add_contents(folder, "/"));
  return copy.finish();
}

}  // namespace sandboxctl::unpack
