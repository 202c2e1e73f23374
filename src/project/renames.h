#pragma once

#include "project/listing.h"

namespace sandboxctl::project {

/// One entry of a diff. Folders have none.
struct FileChange {
  std::string old_path;
  std::string path;
  std::optional<Item> before;
  std::optional<Item> after;
  unsigned similarity = 0;  ///< Of a rename, in per cent.

  /// As in `git diff --name-status`: A, D, M, R or T.
  char status() const;
};

/// The changes to files and links, in the order of their new paths. With `find_renames`, a removed file and an added
/// one that are at least half the same become one entry. Among very many, only equal files are paired.
Result<std::vector<FileChange>> file_changes(const std::vector<Change>& changes, const Side& before, const Side& after,
                                             bool find_renames);

}  // namespace sandboxctl::project
