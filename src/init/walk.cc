#include "init/walk.h"

#include <unistd.h>

#include "base/path.h"
#include "channel/traced_path.h"

namespace sandboxctl::init {

bool is_absent(const Error& error) {
  return error.errnum == ENOENT || error.errnum == ENOTDIR || error.errnum == ELOOP;
}

Result<std::string> path_of(int fd) { return read_link(AT_FDCWD, descriptor_path(fd)); }

Result<std::vector<DirectoryEntry>> list_within_depth(int folder, int depth) {
  if (depth <= kMaxWalkDepth) return list_directory(folder);
  return fail(strf("{} lies more than {} folders deep", TRY(path_of(folder)), kMaxWalkDepth),
              "remove it, or add a folder above it to filesystem.deny");
}

Result<std::vector<DirectoryEntry>> candidates_in(int folder, const Globs& globs, int depth) {
  const auto names = globs.wanted_names();
  if (!names || names->size() > kMaxLookups) return list_within_depth(folder, depth);
  std::vector<DirectoryEntry> entries;
  for (const std::string& name : *names) entries.push_back({name, S_IFLNK});
  return entries;
}

Result<std::vector<std::string>> steps_of_link(int folder, const std::string& name) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISLNK(status.st_mode)) return {};
  return TRY(channel::trace_path(join_path(TRY(path_of(folder)), name))).steps;
}

std::optional<Step> step_into(const DirectoryEntry& entry, const Globs& globs, int depth) {
  Step step{.inner = globs.enter(entry.name)};
  step.matched = step.inner.matched();
  // `**` follows no link, as in the shell, and stays out of /proc, whose entries come and go.
  if (entry.type == S_IFLNK || (depth == 0 && entry.name == "proc")) {
    step.inner = globs.without_recursion().enter(entry.name);
  }
  const bool may_be_folder = entry.type == S_IFDIR || entry.type == S_IFLNK;
  if (!step.matched && (step.inner.exhausted() || !may_be_folder)) return std::nullopt;
  return step;
}

}  // namespace sandboxctl::init
