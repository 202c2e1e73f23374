#include "project/staged.h"

#include "base/path.h"
#include "project/git_blob.h"
#include "project/git_config.h"
#include "project/git_index.h"

namespace sandboxctl::project {
namespace {

/// Empty if there is none.
std::string text_at(const Side& side, const std::string& path) {
  const auto item = item_at(side.listing, path);
  return item && item->is_file() ? side.read(path, *item, kMaxIndexBytes).value_or("") : "";
}

Result<bool> has_entry_as_file(const Side& side, const std::string& path, const IndexEntry& entry) {
  const auto item = item_at(side.listing, path);
  if (!item || !(item->is_file() || item->is_link()) || item->is_link() != S_ISLNK(entry.mode)) return false;
  if (item->is_executable() != (S_ISREG(entry.mode) && (entry.mode & S_IXUSR) != 0)) return false;
  const auto id = blob_id(side, path, item);
  if (!id && id.error().errnum != EACCES) return Failure(id.error());
  return id && *id == entry.id;
}

}  // namespace

Result<std::vector<Staged>> held_in_index(const std::string& repository, const StagedSides& sides,
                                          const std::function<bool(const Change&)>& is_held) {
  // Where the working tree is not known, each entry counts as a file of the repository's, and so is held.
  const bool is_dot_git = last_component(repository) == ".git";
  std::string top(is_dot_git ? folder_of(repository) : repository);
  size_t id_bytes = 20;
  const std::string config = join_path(repository, "config");
  for (const auto& [key, value] :
       git_settings(text_at(sides.host.listing.contains(config) ? sides.host : sides.sandbox, config))) {
    if (key == "extensions.objectformat" && value == "sha256") id_bytes = 32;
    if (key == "core.worktree" && !is_dot_git && !value.starts_with('/')) {
      top = normal_path(join_path("/" + repository, value)).substr(1);
    }
  }

  const std::string index = join_path(repository, "index");
  const auto entries = index_entries(text_at(sides.sandbox, index), id_bytes);
  if (!entries) return std::vector<Staged>(1);
  const auto known = index_entries(text_at(sides.base, index), id_bytes).value_or(std::set<IndexEntry>());
  std::vector<Staged> found;
  for (const IndexEntry& entry : *entries) {
    if (known.contains(entry)) continue;
    const std::string path = join_path(top, entry.path);
    // Where a link leads is known only if the workspace has that link.
    const bool is_link = S_ISLNK(entry.mode);
    const bool is_unknown_link = is_link && !TRY(has_entry_as_file(sides.sandbox, path, entry));
    const auto item = is_link ? item_at(sides.sandbox.listing, path) : std::optional(Item{.mode = S_IFREG});
    if (!is_unknown_link && !is_held({path, std::nullopt, item})) continue;
    if (TRY(has_entry_as_file(sides.host, path, entry))) continue;
    const bool is_as_file = TRY(has_entry_as_file(sides.sandbox, path, entry));
    found.push_back({path, is_as_file});
  }
  return found;
}

}  // namespace sandboxctl::project
