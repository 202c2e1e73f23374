#pragma once

/// Git rewrites some of its files without changing what they say: `git status` the index, and `git gc` the refs. These
/// functions let two copies of a repository be compared by what they say.

#include "project/repositories.h"

namespace sandboxctl::project {

/// The side's listing with each ref as a file of its own, whose content is in `text`, in place of packed-refs and the
/// folders below refs/; and with the gist of each index.
Result<Listing> by_meaning(const Side& side, const Repositories& repositories);

/// Restates changes to by_meaning() of `side` as changes to its files.
Result<std::vector<Change>> as_file_changes(const std::vector<Change>& changes, const Side& side,
                                            const Repositories& repositories);

/// A hash of an index's entries without their file times and sizes. Empty if it cannot be read that way.
std::string index_gist(std::string_view index);

struct IndexEntry {
  std::string path;
  uint32_t mode = 0;
  std::string id;  ///< In hex.

  auto operator<=>(const IndexEntry&) const = default;
};

/// Nothing if the index is damaged, or keeps entries elsewhere, as a split or a sparse one does.
std::optional<std::set<IndexEntry>> index_entries(std::string_view index, size_t id_bytes);

struct GitSetting {
  std::string key;  ///< In lower case, without its subsection: "core.hookspath".
  std::string value;
};

/// The settings in a file in the syntax of git-config(1).
std::vector<GitSetting> git_settings(std::string_view text);

}  // namespace sandboxctl::project
