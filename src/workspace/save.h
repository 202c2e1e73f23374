#pragma once

#include "workspace/selection.h"
#include "workspace/stat_cache.h"
#include "workspace/store.h"

namespace sandboxctl::workspace {

struct Source {
  int folder = -1;  ///< O_PATH will do. With -1 the previous snapshot's tree is carried over.
  Selection selection;
  StatCache* cache = nullptr;  ///< Read, and brought up to date.
  /// Files that last changed before this time, in nanoseconds, are copies and no work: `left_out` omits them.
  int64_t copied_until = 0;
};

struct SaveOptions {
  Source workspace;
  Source home;
  /// Others may be using the folders: a checkpoint, or a project on the host. Nothing in them is then altered.
  /// Otherwise a file or folder of ours that its mode closes to us is opened for a moment.
  bool live = false;
  Progress progress;
  /// Asked now and then, from any thread. If it says yes, the save fails with the errnum ECANCELED.
  std::function<bool()> cancelled;
};

/// A count of files, with the first few paths. Paths are relative to the workspace, or start with "~/".
struct Tally {
  static constexpr size_t kMaxNames = 10;

  void add(std::string_view path, uint64_t size = 0);

  uint64_t count = 0;
  uint64_t bytes = 0;
  std::vector<std::string> names;
};

struct SaveReport {
  /// Against the previous snapshot. A folder counts if it is empty or its mode changed, and never for its time.
  Tally added;
  Tally modified;
  Tally removed;

  Tally left_out;    ///< In the workspace, and not in `keep`.
  Tally discarded;   ///< In the workspace, and in `discard`.
  Tally special;     ///< Sockets, FIFOs and devices: dropped.
  Tally setuid;      ///< Saved without their setuid and setgid bits.
  Tally unreadable;  ///< Kept as the previous snapshot had them, if it did.
  Tally over_limit;  ///< Past a limit in entry.h: dropped.

  uint64_t stored_bytes = 0;  ///< What the store grew by.

  bool changed() const { return added.count + modified.count + removed.count > 0; }
};

struct Saved {
  Trees trees;
  SaveReport report;
  Pin pin;
};

/// Puts the folders' data in the store, durably. It becomes a snapshot with Workspace::commit(); until then nothing
/// refers to it. `previous` may be null. The folders may be hostile and changing: no link is followed and no special
/// file is opened for longer than it takes to see what it is. A full disk gives the errnum ENOSPC or EDQUOT.
Result<Saved> save(const Workspace& workspace, const Snapshot* previous, const SaveOptions& options);

}  // namespace sandboxctl::workspace
