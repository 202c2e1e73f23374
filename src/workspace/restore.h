#pragma once

#include "workspace/save.h"

namespace sandboxctl::workspace {

struct RestoreOptions {
  Selection selection;
  /// On the selected data, without holes. More fails with the errnum EFBIG, before anything is written.
  std::optional<uint64_t> max_bytes;
  /// For host root: make the files as this user. Do not call restore() inside confine::make_files_as().
  std::optional<uint32_t> owner;
  /// Leave alone what the folder has and the snapshot has not. By default it is removed.
  bool keep_others = false;
  StatCache* cache = nullptr;  ///< Files that it vouches for are not written again. It is brought up to date.
  Progress progress;
};

struct RestoreReport {
  uint64_t files = 0;  ///< Selected files and symbolic links.
  uint64_t bytes = 0;
  uint64_t written = 0;  ///< Those that were not already in place.
  uint64_t removed = 0;  ///< Entries that only the folder had; a folder counts as one.
  Tally withheld;        ///< In the snapshot, and not selected.
};

/// Makes `folder` hold the selected part of `root`, which is one of a snapshot's trees or an empty Entry. Nobody else
/// may be writing there, but what it holds may be hostile. All of the tree's data is checked first: damage fails with
/// the errnum EBADMSG, names the file, and leaves the folder as it was. After any other failure, restore again.
Result<RestoreReport> restore(const Workspace& workspace, const Entry& root, int folder, const RestoreOptions& options);

}  // namespace sandboxctl::workspace
