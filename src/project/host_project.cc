#include "project/host_project.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/beneath.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/positioned.h"
#include "workspace/copy.h"
#include "workspace/entry.h"

namespace sandboxctl::project {
namespace {

/// What the worktrees of a repository have in common, but for logs/HEAD.
constexpr std::array kSharedInGit = {"objects", "refs", "packed-refs", "reftable", "config",  "description", "info",
                                     "hooks",   "logs", "shallow",     "branches", "remotes", "rr-cache",    "lfs"};

bool is_shared_in_git(std::string_view name) {
  return name != "logs/HEAD" && std::ranges::count(kSharedInGit, name.substr(0, name.find('/'))) != 0;
}

/// Patterns for all in a worktree's repository that it does not share: what belongs to other worktrees, and whatever
/// else lies in that folder.
Result<std::vector<std::string>> unshared_in(int repository) {
  std::vector<std::string> patterns{"/logs/HEAD"};
  for (const DirectoryEntry& entry : TRY(list_directory(repository))) {
    if (!is_shared_in_git(entry.name)) patterns.push_back("/" + escape_glob(entry.name));
  }
  return patterns;
}

Result<> survey_folder(int folder, const std::string& path, const Globs& left_out, size_t depth, Listing& listing) {
  for (const DirectoryEntry& entry : TRY(list_directory(folder))) {
    const Globs inner = left_out.enter(entry.name);
    auto item = look_at(folder, entry.name);
    if (!item && item.error().errnum != EACCES) return Failure(item.error());
    if (inner.matched() || !item || !*item) continue;
    const auto& [below, made] = *listing.insert_or_assign(join_path(path, entry.name), std::move(**item)).first;
    if (!made.is_folder() || depth > workspace::kMaxDepth) continue;
    const auto opened = open_beneath(folder, entry.name, O_RDONLY | O_DIRECTORY);
    if (opened) {
      TRY(survey_folder(opened->get(), below, inner, depth + 1, listing));
    } else if (const int errnum = opened.error().errnum; errnum != EACCES && errnum != ENOENT) {
      return fail_within(below, opened.error());
    }
  }
  return {};
}

Result<Fd> open_regular(const HostProject& project, const std::string& path) {
  Fd file = TRY(project.open(path, O_RDONLY));
  if (!S_ISREG(TRY(stat_of(file.get())).st_mode)) return fail(path + " changed while it was being read", "try again");
  return file;
}

}  // namespace

Result<HostProject> HostProject::open(const Location& location) {
  HostProject project;
  project.location_ = location;
  const auto add = [&](const std::string& path, const char* at, std::vector<std::string> left_out) -> Result<> {
    auto folder = open_resolved(path, O_RDONLY | O_DIRECTORY);
    if (!folder) return fail_within("the project", folder.error(), "put it back, or use `workspace export`");
    project.parts_.push_back({std::move(*folder), at, std::move(left_out)});
    return {};
  };
  TRY(add(location.folder, "", {}));
  if (!location.shared_git) return project;
  project.parts_[0].left_out = {"/.git"};
  TRY(add(*location.shared_git, ".git", {"/worktrees"}));
  if (!location.own_git) return project;
  project.parts_[1].left_out = TRY(unshared_in(project.parts_[1].folder.get()));
  std::vector<std::string> left_out{"/gitdir", "/commondir", "/locked", "/logs/refs"};
  for (const std::string_view name : kSharedInGit) {
    if (name != "logs") left_out.push_back(strf("/{}", name));
  }
  TRY(add(*location.own_git, ".git", std::move(left_out)));
  return project;
}

std::pair<int, std::string> HostProject::locate(const std::string& path) const {
  constexpr std::string_view kGit = ".git/";
  if (parts_.size() == 1 || !path.starts_with(kGit)) return {parts_[0].folder.get(), path};
  std::string name = path.substr(kGit.size());
  const Part& part = is_shared_in_git(name) ? parts_[1] : parts_.back();
  return {part.folder.get(), std::move(name)};
}

Result<Fd> HostProject::open(const std::string& path, int flags) const {
  const auto [folder, rest] = locate(path);
  return open_beneath(folder, rest, flags);
}

Result<Fd> HostProject::open_parent(const std::string& path) const {
  const auto [folder, rest] = locate(path);
  return open_beneath(folder, std::string(folder_of(rest)), O_RDONLY | O_DIRECTORY);
}

bool HostProject::is_made_up(std::string_view path) const {
  constexpr std::array kMadeUp = {".git/config", ".git/gitdir", ".git/commondir", ".git/locked", ".git/worktrees"};
  return parts_.size() > 1 &&
         (path == ".git" || std::ranges::any_of(kMadeUp, [&](const char* name) { return is_within(path, name); }));
}

Result<Side> HostProject::survey() const {
  Side side;
  for (const Part& part : parts_) {
    if (!part.at.empty()) side.listing[part.at] = {.mode = S_IFDIR | 0755};
    TRY(survey_folder(part.folder.get(), part.at, Globs(part.left_out), 0, side.listing));
  }
  side.stream_file = [this](const std::string& path, const Item& /*file*/, const Sink& sink) -> Result<> {
    return stream_from(TRY(open_regular(*this, path)).get(), sink);
  };
  side.copy_file = [this](const std::string& path, const Item& /*file*/, int to) -> Result<> {
    return workspace::copy_file(TRY(open_regular(*this, path)).get(), to);
  };
  return side;
}

Result<std::optional<Item>> look_at(int folder, const std::string& name) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
    if (errno == ENOENT) return std::nullopt;
    return fail_errno(errno, "look at " + name);
  }
  Item item{.mode = status.st_mode, .owner = Owner{status.st_uid, status.st_gid}};
  if (item.is_link()) {
    item.text = TRY(read_link(folder, name));
    item.size = item.text.size();
  } else if (!item.is_folder()) {
    item.size = static_cast<uint64_t>(status.st_size);
    item.id = strf("at {} {} {}.{}", status.st_ino, item.size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return item;
}

Result<> stream_from(int file, const Sink& sink) {
  std::string buffer(size_t{1} << 16, '\0');
  for (uint64_t offset = 0;;) {
    const size_t got = TRY(read_at(file, buffer.data(), buffer.size(), offset));
    if (got == 0) return {};
    TRY(sink({buffer.data(), got}));
    offset += got;
  }
}

}  // namespace sandboxctl::project
