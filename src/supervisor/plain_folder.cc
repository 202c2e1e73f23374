#include "supervisor/plain_folder.h"

#include <unistd.h>

#include <cstring>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/random.h"
#include "channel/traced_path.h"
#include "confine/privileges.h"

namespace sandboxctl::supervisor {
namespace {

using workspace::kWorkingCache;
using workspace::kWorkingFolder;

/// Above the ids that runs derive from their process id, and within the range that nobody else hands out.
constexpr uint32_t kFirstFolderId = 0x7100'0000;
constexpr uint32_t kFolderIds = 0x0e00'0000;

uint32_t random_folder_id() {
  uint32_t number = 0;
  std::memcpy(&number, random_bytes(sizeof number).data(), sizeof number);
  return kFirstFolderId + number % kFolderIds;
}

}  // namespace

Result<PlainFolder> prepare_plain_folder(const workspace::Workspace& kept) {
  const Fd own = TRY(kept.own_folder());
  PlainFolder plain;
  struct stat status{};
  const bool exists = fstatat(own.get(), kWorkingFolder, &status, AT_SYMLINK_NOFOLLOW) == 0;
  if (confine::is_host_root()) {
    const bool has_id = exists && status.st_uid - kFirstFolderId < kFolderIds;
    if (!has_id) TRY(workspace::remove_working_folders(kept));
    plain.owner = has_id ? status.st_uid : random_folder_id();
  }
  const Fd folder = TRY(make_folders_beneath(own.get(), kWorkingFolder));
  if (const auto id = plain.owner) {
    TRY(sys(fchownat(folder.get(), "", *id, *id, AT_EMPTY_PATH), "give the workspace to user {}", *id));
  }
  TRY(sys(fchmodat(own.get(), kWorkingFolder, 0755, 0), "open the workspace's folder"));
  plain.tree = TRY(channel::trace_path(join_path(kept.own_path(), kWorkingFolder))).found;
  return plain;
}

Result<Fd> open_working_folder(const workspace::Workspace& kept, const char* name) {
  const Fd own = TRY(kept.own_folder());
  if (fchmodat(own.get(), name, 0755, 0) < 0) {
    return errno == ENOENT ? Result<Fd>() : fail_errno(errno, "open the workspace's folder");
  }
  return open_beneath(own.get(), name, O_RDONLY | O_DIRECTORY);
}

workspace::StatCache load_stat_cache(const workspace::Workspace& kept) {
  const auto own = kept.own_folder();
  return own ? workspace::StatCache::load(own->get(), kWorkingCache) : workspace::StatCache();
}

void store_stat_cache(const workspace::Workspace& kept, const workspace::StatCache& cache) {
  if (const auto own = kept.own_folder()) std::ignore = cache.store(own->get(), kWorkingCache);
}

}  // namespace sandboxctl::supervisor
