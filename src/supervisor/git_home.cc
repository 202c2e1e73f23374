#include "supervisor/git_home.h"

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "channel/traced_path.h"

namespace sandboxctl::supervisor {
namespace {

constexpr size_t kMaxGitFileBytes = size_t{1} << 20;

Result<std::string> read_git_file(const channel::HostTree& folder, const std::string& name) {
  const Fd file = TRY(open_beneath(TRY(channel::reopen(folder)).get(), name, O_RDONLY));
  if (!S_ISREG(TRY(stat_of(file.get())).st_mode)) return fail(name + " is not a file");
  return read_all(file.get(), kMaxGitFileBytes);
}

bool leads_to(const channel::HostTree& from, std::string_view path, const std::string& expected) {
  const auto traced = channel::trace_path(join_path(from.path, trim(path)));
  return traced && traced->found.path == expected;
}

bool has_worktree(const channel::HostTree& repository, const std::string& project) {
  const std::string config = read_git_file(repository, "config").value_or("");
  for (const std::string_view line : split(config, '\n')) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos || trim(line.substr(0, equals)) != "worktree") continue;
    if (leads_to(repository, line.substr(equals + 1), project)) return true;
  }
  return false;
}

bool is_repository(const channel::HostTree& folder) {
  return read_git_file(folder, "HEAD") && channel::trace_path(join_path(folder.path, "objects"));
}

}  // namespace

Result<std::optional<GitHome>> find_git_home(const channel::HostTree& project) {
  constexpr std::string_view kPointer = "gitdir: ";
  const auto text = read_git_file(project, ".git");
  if (!text || !text->starts_with(kPointer)) return std::nullopt;
  const auto target = TRY(channel::trace_path(join_path(project.path, trim(text->substr(kPointer.size()))))).found;

  if (path_beneath(target.path, project.path)) return std::nullopt;  // It is in the copy already.

  // A worktree's repository is known by its place. Its `commondir` file could name any other.
  const std::string above = parent_path(target.path);
  const auto back = read_git_file(target, "gitdir");
  if (back && last_component(above) == "worktrees" && leads_to(target, *back, join_path(project.path, ".git"))) {
    const channel::HostTree shared = TRY(channel::trace_path(parent_path(above))).found;
    if (is_repository(shared)) return GitHome{shared, target};
  }
  if (is_repository(target) && has_worktree(target, project.path)) return GitHome{target};
  return fail(strf("its .git points to {}, which does not point back", target.path));
}

}  // namespace sandboxctl::supervisor
