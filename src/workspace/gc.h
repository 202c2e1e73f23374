#pragma once

#include "workspace/store.h"

namespace sandboxctl::workspace {

struct GcOptions {
  /// Forget all of each workspace's history but this many snapshots, the head among them. What has a ref stays.
  std::optional<size_t> keep;
  std::function<void()> waiting;  ///< Called if it must wait for a save or a read.
  Progress progress;
};

struct GcReport {
  uint64_t snapshots_removed = 0;
  uint64_t bytes_before = 0;  ///< Of the packs.
  uint64_t bytes_after = 0;
};

/// Removes what no snapshot of the tenant uses, and merges small packs. It waits until nobody holds a Pin, and holds
/// off new ones. If it cannot tell what some snapshot uses, it removes no data. It may be killed at any moment.
Result<GcReport> collect_garbage(const Store& store, const GcOptions& options);

}  // namespace sandboxctl::workspace
