#include "unpack/tree.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "images/in_root.h"

namespace sandboxctl::unpack {
namespace {

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";
constexpr size_t kMaxPathBytes = 3072;  // With the store's own path before it, it still fits PATH_MAX.

/// As an absolute and normal path.
Result<std::string> checked_path(const std::string& path) {
  if (path.size() > kMaxPathBytes) return fail(strf("its path is longer than {} bytes", kMaxPathBytes));
  const auto names = path_components(path);
  if (names.size() > kMaxDepth) return fail(strf("it is nested more than {} deep", kMaxDepth));
  if (std::ranges::count(names, "..") != 0) return fail("its path holds \"..\"");
  return normal_path("/" + path);
}

/// S_IFDIR and the like, or 0 if nothing is there.
Result<mode_t> type_at(int folder, const std::string& name) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status.st_mode & S_IFMT;
  if (errno == ENOENT) return 0;
  return fail_errno(errno, "examine it");
}

Result<> remove_entry(int folder, const std::string& name, mode_t type) {
  if (type == S_IFDIR) return remove_tree(folder, name);
  if (type != 0) TRY(sys(unlinkat(folder, name.c_str(), 0), "remove {}", name));
  return {};
}

}  // namespace

Result<Tree> Tree::make(int parent, const std::string& name, const images::Limits& limits) {
  Fd root = TRY(make_folders_beneath(parent, name));
  return Tree(std::move(root), limits);
}

void Tree::begin_layer() {
  layered_ = true;
  in_layer_.clear();
}

Result<> Tree::charge(uint64_t entries, uint64_t bytes) {
  if (bytes > limits_.bytes - bytes_) {
    return fail(strf("the image is larger than {} bytes", limits_.bytes), "if that is expected, raise --max-bytes");
  }
  if (entries > limits_.entries - entries_) {
    return fail(strf("the image has more than {} entries", limits_.entries),
                "if that is expected, raise --max-entries");
  }
  bytes_ += bytes;
  entries_ += entries;
  return {};
}

/// Opens or makes the folder, and leaves in `folder` where it really is.
Result<Fd> Tree::enter(std::string& folder) {
  if (auto plain = open_beneath(fd(), folder.substr(1), O_PATH | O_DIRECTORY)) return plain;
  folder = TRY(checked_path(TRY(images::resolve_in_root(fd(), folder))));
  for (std::string above = folder; above != "/" && !open_beneath(fd(), above.substr(1), O_PATH);
       above = parent_path(above)) {
    TRY(charge(1, 0));
  }
  return make_folders_beneath(fd(), folder);
}

Result<> Tree::ensure_folder(const std::string& path) {
  std::string folder = TRY(checked_path(path));
  TRY(enter(folder));
  return {};
}

Result<> Tree::add(const Entry& entry, const Fill& fill) {
  const auto placed = place(entry, fill);
  return placed ? placed : fail_within(entry.path.substr(0, 200), placed.error());
}

Result<> Tree::place(const Entry& entry, const Fill& fill) {
  using enum Entry::Kind;
  TRY(charge(1, entry.kind == kFile ? entry.size : entry.target.size()));
  const std::string named = TRY(checked_path(entry.path));
  if (named == "/") return entry.kind == kFolder ? Result<>() : fail("the root is not a folder");
  std::string above = parent_path(named);
  const std::string name = last_component(named);
  const Fd folder = TRY(enter(above));
  if (layered_) {
    const bool is_marker = name.starts_with(kWhiteout);
    std::string path = is_marker ? above : join_path(above, name);
    while (path != "/" && in_layer_.insert(path).second) path = parent_path(path);
    if (is_marker) return white_out(folder.get(), above, name);
  }

  const mode_t present = TRY(type_at(folder.get(), name));
  if (entry.kind == kFolder && present == S_IFDIR) return {};
  // tar writes a file that it was given twice as a link to itself.
  if (entry.kind == kHardLink && present != 0 && TRY(checked_path(entry.target)) == named) return {};
  TRY(remove_entry(folder.get(), name, present));
  switch (entry.kind) {
    case kFolder: TRY(sys(mkdirat(folder.get(), name.c_str(), 0755), "make the folder")); break;
    case kFile: return write_file(folder.get(), name, entry, fill);
    case kSymbolicLink: TRY(sys(symlinkat(entry.target.c_str(), folder.get(), name.c_str()), "make the link")); break;
    case kHardLink: return link_to(folder.get(), name, entry.target);
    case kSpecial: special_.add(named); break;
  }
  return {};
}

Result<> Tree::write_file(int folder, const std::string& name, const Entry& entry, const Fill& fill) {
  if ((entry.mode & (S_ISUID | S_ISGID)) != 0) set_id_.add(normal_path("/" + entry.path));
  const Fd file = TRY(open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL, (entry.mode & 0111) != 0 ? 0755 : 0644));
  TRY(fill(file.get()));
  TRY(sys(ftruncate(file.get(), static_cast<off_t>(entry.size)), "set its size"));  // It may end in a hole.
  // Python takes its compiled files for stale unless the time is kept.
  const std::array<timespec, 2> times{{{.tv_sec = entry.modified}, {.tv_sec = entry.modified}}};
  TRY(sys(futimens(file.get(), times.data()), "set its time"));
  return {};
}

Result<> Tree::link_to(int folder, const std::string& name, const std::string& target) {
  const auto linked = [&]() -> Result<> {
    const std::string path = TRY(checked_path(target));
    const Fd from =
        TRY(open_beneath(fd(), TRY(images::resolve_in_root(fd(), parent_path(path))), O_PATH | O_DIRECTORY));
    TRY(sys(linkat(from.get(), last_component("." + path).c_str(), folder, name.c_str(), 0), "link to it"));
    return {};
  }();
  return linked ? linked : fail_within("the target of this hard link", linked.error());
}

Result<> Tree::white_out(int folder, const std::string& path, const std::string& marker) {
  if (marker == kOpaque) {
    for (const DirectoryEntry& entry : TRY(list_directory(folder))) TRY(remove_lower(folder, path, entry.name));
    return {};
  }
  const std::string name = marker.substr(kWhiteout.size());
  if (name.empty() || name == "." || name == "..") return fail("this whiteout names nothing");
  return remove_lower(folder, path, name);
}

// A whiteout spares its own layer, wherever in the archive it stands.
Result<> Tree::remove_lower(int folder, const std::string& path, const std::string& name) {
  const mode_t type = TRY(type_at(folder, name));
  const std::string own_path = join_path(path, name);
  if (!in_layer_.contains(own_path)) return remove_entry(folder, name, type);
  if (type != S_IFDIR) return {};
  return white_out(TRY(open_beneath(folder, name, O_PATH | O_DIRECTORY)).get(), own_path, std::string(kOpaque));
}

std::vector<std::string> Tree::notes() const {
  std::vector<std::string> lines;
  for (const auto& [tally, what] : {std::pair{&special_, "devices, FIFOs and sockets left out"},
                                    {&set_id_, "setuid and setgid bits dropped"},
                                    {&unreadable_, "entries left out because they cannot be read"}}) {
    if (tally->count != 0) lines.push_back(strf("{}: {}, such as {}", what, tally->count, tally->first));
  }
  return lines;
}

}  // namespace sandboxctl::unpack
