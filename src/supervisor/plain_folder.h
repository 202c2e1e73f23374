#pragma once

/// Without max_bytes a kept workspace is a plain folder beside its snapshots, which stays between runs so that only
/// what changed is read or written. It is a cache: each restore makes it match the snapshot again.

#include "channel/container_plan.h"
#include "workspace/manage.h"
#include "workspace/stat_cache.h"

namespace sandboxctl::supervisor {

struct PlainFolder {
  channel::HostTree tree;
  /// Under root: the id that the sandbox must run as. It stays with the folder, so no file ever changes hands.
  std::optional<uint32_t> owner;
};

/// Makes it if it is missing. All of these need the writer's lock.
Result<PlainFolder> prepare_plain_folder(const workspace::Workspace& kept);

/// `name` is kWorkingFolder or kWorkingHome. Gives no descriptor if there is none.
Result<Fd> open_working_folder(const workspace::Workspace& kept, const char* name);

workspace::StatCache load_stat_cache(const workspace::Workspace& kept);

/// A cache that cannot be written costs the next run some time, and nothing else.
void store_stat_cache(const workspace::Workspace& kept, const workspace::StatCache& cache);

}  // namespace sandboxctl::supervisor
