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

constexpr const char* kPlainFolder = "files";
constexpr const char* kOldPlainFolder = "files.old";
constexpr const char* kStatCache = "files.cache";

/// Above the ids that runs derive from their process id, and within the range that nobody else hands out.
constexpr uint32_t kFirstFolderId = 0x7100'0000;
constexpr uint32_t kFolderIds = 0x0e00'0000;

uint32_t random_folder_id() {
  uint32_t number = 0;
  std::memcpy(&number, random_bytes(sizeof number).data(), sizeof number);
  return kFirstFolderId + number % kFolderIds;
}

Result<> remove_if_there(int folder, const char* name) {
  const auto removed = remove_tree(folder, name);
  return removed || removed.error().errnum == ENOENT ? Result<>() : removed;
}

}  // namespace

Result<PlainFolder> prepare_plain_folder(const workspace::Workspace& kept) {
  const Fd own = TRY(kept.own_folder());
  PlainFolder plain;
  struct stat status{};
  const bool exists = fstatat(own.get(), kPlainFolder, &status, AT_SYMLINK_NOFOLLOW) == 0;
  if (confine::is_host_root()) {
    const bool has_id = exists && status.st_uid - kFirstFolderId < kFolderIds;
    if (!has_id) TRY(remove_plain_folder(kept));
    plain.owner = has_id ? status.st_uid : random_folder_id();
  }
  const Fd folder = TRY(make_folders_beneath(own.get(), kPlainFolder));
  if (const auto id = plain.owner) {
    TRY(sys(fchownat(folder.get(), "", *id, *id, AT_EMPTY_PATH), "give the workspace to user {}", *id));
  }
  TRY(sys(fchmodat(own.get(), kPlainFolder, 0755, 0), "open the workspace's folder"));
  plain.tree = TRY(channel::trace_path(join_path(kept.own_path(), kPlainFolder))).found;
  return plain;
}

Result<Fd> open_plain_folder(const workspace::Workspace& kept) {
  const Fd own = TRY(kept.own_folder());
  TRY(sys(fchmodat(own.get(), kPlainFolder, 0755, 0), "open the workspace's folder"));
  return open_beneath(own.get(), kPlainFolder, O_RDONLY | O_DIRECTORY);
}

// It is moved aside first, so that half a folder is never taken for a run's work.
Result<> remove_plain_folder(const workspace::Workspace& kept) {
  const Fd own = TRY(kept.own_folder());
  TRY(remove_if_there(own.get(), kOldPlainFolder));
  unlinkat(own.get(), kStatCache, 0);
  if (renameat(own.get(), kPlainFolder, own.get(), kOldPlainFolder) < 0) {
    return errno == ENOENT ? Result<>() : fail_errno(errno, "remove the workspace's folder");
  }
  return remove_if_there(own.get(), kOldPlainFolder);
}

workspace::StatCache load_stat_cache(const workspace::Workspace& kept) {
  const auto own = kept.own_folder();
  return own ? workspace::StatCache::load(own->get(), kStatCache) : workspace::StatCache();
}

void store_stat_cache(const workspace::Workspace& kept, const workspace::StatCache& cache) {
  if (const auto own = kept.own_folder()) std::ignore = cache.store(own->get(), kStatCache);
}

}  // namespace sandboxctl::supervisor
