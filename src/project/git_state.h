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

}  // namespace sandboxctl::project
