#pragma once

/// The part of a restore that writes.

#include "workspace/reader.h"
#include "workspace/restore.h"

namespace sandboxctl::workspace {

/// The selected part of a tree.
struct Wanted {
  Entry entry;
  std::vector<Wanted> children;  ///< Sorted by name.
};

/// Makes `folder` hold what `root` does. Counts `written` and `removed` in the report.
Result<> reconcile(const Reader& reader, const Wanted& root, int folder, const RestoreOptions& options,
                   RestoreReport& report);

}  // namespace sandboxctl::workspace
