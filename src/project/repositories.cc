#include "project/repositories.h"

#include <algorithm>
#include <array>

#include "base/path.h"
#include "base/text.h"
#include "project/folded.h"

namespace sandboxctl::project {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

GitRole role_among_objects(const std::vector<std::string_view>& names) {
  if (names.size() == 1) return GitRole::kData;
  const std::string_view last = names.back();
  if (names[1].size() == 2 && is_hex(names[1]) && names.size() <= 3 && is_hex(last)) return GitRole::kObject;
  if (names[1] == "pack" && (names.size() == 2 || (names.size() == 3 && !last.starts_with("tmp_") &&
                                                   !last.starts_with('.') && !last.starts_with("multi-pack-index")))) {
    return GitRole::kObject;
  }
  return folded(last).ends_with("alternates") ? GitRole::kControl : GitRole::kTransient;
}

/// Only git's own spelling of a name is harmless.
GitRole role_of(std::string_view name) {
  const std::vector<std::string_view> names = split(name, '/');
  const std::string_view first = names[0];
  if (name.ends_with(".lock") || is_one_of(name, {"gc.pid", "gc.log", "info/refs"})) return GitRole::kTransient;
  if (first == "objects") return role_among_objects(names);
  if (first == "refs" && names.size() > 1) {
    // These make git show one commit as another.
    if (folded(names[1]) == "replace") return GitRole::kControl;
    if (is_one_of(names[1], {"bisect", "worktree", "rewritten"})) return GitRole::kOperation;
    return GitRole::kRef;
  }
  if (name == "packed-refs") return GitRole::kRef;
  if (is_one_of(name, {"HEAD", "index"})) return GitRole::kCheckout;
  if (first == "logs" || is_one_of(name, {"ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "TAG_EDITMSG", "AUTO_MERGE",
                                          "REBASE_HEAD", "MERGE_RR"})) {
    return GitRole::kNote;
  }
  if (is_one_of(first, {"rebase-merge", "rebase-apply", "sequencer"}) || first.starts_with("BISECT_")) {
    return GitRole::kOperation;
  }
  if (name.starts_with("lfs/objects/") || (names.size() == 1 && name.starts_with("sharedindex."))) {
    return GitRole::kObject;
  }
  if (first == "lfs" || (first == "rr-cache")) return GitRole::kTransient;
  const bool is_sample = first == "hooks" && names.size() == 2 && name.ends_with(".sample");
  const bool is_data =
      first == "reftable" || is_one_of(name, {"refs", "shallow", "description", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG",
                                              "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD"});
  return is_sample || is_data ? GitRole::kData : GitRole::kControl;
}

/// In a folder that need not be a repository alone, the names that git would look at.
bool is_gits_name(std::string_view name) {
  return is_one_of(
      folded(name.substr(0, name.find('/'))),
      {"head",       "index",     "objects",         "refs",      "packed-refs",  "reftable",     "logs",
       "hooks",      "config",    "config.worktree", "commondir", "gitdir",       "info",         "shallow",
       "modules",    "worktrees", "remotes",         "branches",  "rebase-merge", "rebase-apply", "sequencer",
       "description"});
}

}  // namespace

Repositories::Repositories(const Listing& one, const Listing& other) {
  std::map<std::string_view, std::array<bool, 2>> signs;
  for (const Listing* listing : {&one, &other}) {
    for (const auto& [path, item] : *listing) {
      const std::string name = folded(std::string_view(path).substr(path.rfind('/') + 1));
      if (name == ".git" && item.is_folder()) folders_[path] = true;
      if (name == "head" && !item.is_folder()) signs[folder_of(path)][0] = true;
      if (name == "commondir" || (name == "objects" && !(item.is_file() && !item.is_executable()))) {
        signs[folder_of(path)][1] = true;
      }
    }
  }
  for (const auto& [folder, has] : signs) {
    if (has[0] && has[1]) folders_.emplace(folder, is_under_dot_git(folder));
  }
}

std::optional<InRepository> Repositories::find(std::string_view path) const {
  for (std::string_view folder = path; !folder.empty() && !folders_.empty();) {
    folder = folder_of(folder);
    const auto found = folders_.find(folder);
    if (found == folders_.end()) continue;
    const std::string_view name = path.substr(folder.empty() ? 0 : folder.size() + 1);
    if (found->second || is_gits_name(name)) return InRepository{folder, name, role_of(name)};
  }
  return std::nullopt;
}

std::vector<std::string> Repositories::folders() const {
  std::vector<std::string> all;
  all.reserve(folders_.size());
  for (const auto& [folder, whole] : folders_) all.push_back(folder);
  return all;
}

bool is_repository_in(const Listing& listing, std::string_view folder) {
  const auto has = [&](const char* name) { return listing.contains(join_path(folder, name)); };
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

bool is_under_dot_git(std::string_view path) { return ("/" + folded(path) + "/").contains("/.git/"); }

}  // namespace sandboxctl::project
