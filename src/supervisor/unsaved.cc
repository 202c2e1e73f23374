#include "supervisor/unsaved.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "base/file.h"
#include "base/wire.h"
#include "supervisor/plain_folder.h"
#include "workspace/scratch.h"

namespace sandboxctl::supervisor {
namespace {

using workspace::kUnsavedMarker;

constexpr std::string_view kUnsavedPrefix = "unsaved-";

/// The mark is this line and then a SavePlan, as base/wire.h writes it.
constexpr std::string_view kMarkFormat = "sandboxctl unsaved work 1\n";
constexpr size_t kMaxMarkBytes = size_t{64} << 20;

constexpr std::chrono::milliseconds kLockInterval{25};
constexpr int kLockTries = 800;

Result<std::optional<SavePlan>> read_mark(const workspace::Workspace& kept) {
  const auto bytes = read_file(TRY(kept.own_folder()).get(), kUnsavedMarker, kMaxMarkBytes);
  if (!bytes) return bytes.error().errnum == ENOENT ? Result<std::optional<SavePlan>>() : Failure(bytes.error());
  const bool is_blank = bytes->find_first_not_of('\0') == std::string::npos;
  if (is_blank && !TRY(open_working_folder(kept, workspace::kWorkingFolder))) return std::nullopt;
  if (bytes->starts_with(kMarkFormat)) {
    if (auto plan = wire::decode<SavePlan>(std::string_view(*bytes).substr(kMarkFormat.size()))) return *plan;
  }
  return fail(strf("{}/{} is damaged, or is from a later release", kept.own_path(), kUnsavedMarker),
              strf("use that release, or copy what you need from {}/files and then: sandboxctl workspace rollback {} "
                   "head --force",
                   kept.own_path(), as_typed(kept)));
}

bool has_ended(int pid) {
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  pollfd ended{.fd = process.get(), .events = POLLIN};
  return !process || poll(&ended, 1, 0) == 1;
}

}  // namespace

std::string unsaved_ref(std::string_view run) { return strf("{}{}", kUnsavedPrefix, run.substr(0, 12)); }

Result<> mark_unsaved(const workspace::Workspace& kept, const SavePlan& plan) {
  return publish_file(TRY(kept.own_folder()).get(), kUnsavedMarker, std::string(kMarkFormat) + wire::encode(plan), 0600,
                      IfExists::kReplace);
}

Result<> mark_unsaved_in_memory(const workspace::Workspace& kept, const SavePlan& plan) {
  // After a power cut one block is whole or blank. Of several, some could be.
  constexpr size_t kBlockBytes = 4096;
  const std::string mark = std::string(kMarkFormat) + wire::encode(plan);
  if (mark.size() > kBlockBytes) return mark_unsaved(kept, plan);
  const Fd file = TRY(open_at(TRY(kept.own_folder()).get(), kUnsavedMarker, O_WRONLY | O_CREAT | O_TRUNC, 0600));
  return write_all(file.get(), mark);
}

Result<> clear_unsaved_mark(const workspace::Workspace& kept) {
  if (unlinkat(TRY(kept.own_folder()).get(), kUnsavedMarker, 0) == 0 || errno == ENOENT) return {};
  return fail_errno(errno, "note that the workspace is saved");
}

Result<uint64_t> checkpoint(const workspace::Workspace& kept, const SavePlan& plan, const KeptFolders& folders,
                            const workspace::SaveOptions& options) {
  const std::string ref = unsaved_ref(plan.run);
  const auto head = TRY(kept.at(workspace::kHead));
  const auto earlier = TRY(kept.at(ref));
  // Without `folders.home`, as after a power cut, HOME stays as the last checkpoint had it.
  const workspace::Saved saved = TRY(save_folders(kept, earlier ? earlier : head, plan, folders, options));
  if (!saved.report.changed()) return saved.report.stored_bytes;
  TRY(kept.commit(TRY(draft_after(kept, head, saved.trees, plan.run, plan.possible_labels)), ref));
  return saved.report.stored_bytes;
}

Result<> shelter(const StateDirectory& state, const workspace::Workspace& kept, const KeptFolders& folders) {
  if (!TRY(read_mark(kept))) return {};
  const Fd own = TRY(kept.own_folder());
  const auto move = [&](const Fd& folder, const char* name) {
    return folder ? workspace::Scratch::move_out(state, folder.get(), own.get(), name) : Result<>();
  };
  TRY(move(folders.workspace, workspace::kWorkingFolder));
  return move(folders.home, workspace::kWorkingHome);
}

Result<> keep_labels_of_work_in_place(const workspace::Workspace& kept) {
  // A damaged mark names no label, and must not stand in the way of the rollback that removes it.
  const auto plan = read_mark(kept).value_or(std::nullopt);
  if (!plan || !plan->in_place || plan->possible_labels.empty()) return {};
  TRY(kept.update({.add_labels = {plan->possible_labels.begin(), plan->possible_labels.end()}}));
  return {};
}

Result<> rescue(const workspace::Workspace& kept, KeptFolders folders, const workspace::Progress& progress) {
  const auto plan = TRY(read_mark(kept));
  if (!plan) {
    std::ignore = clear_unsaved_mark(kept);  // If there is a blank one.
    return {};
  }
  TRY(keep_labels_of_work_in_place(kept));
  if (plan->on_disk || !folders.workspace)
    folders.workspace = TRY(open_working_folder(kept, workspace::kWorkingFolder));
  if (!folders.home) folders.home = TRY(open_working_folder(kept, workspace::kWorkingHome));
  workspace::StatCache cache = plan->on_disk ? load_stat_cache(kept) : workspace::StatCache();
  // A run that was killed just after its save has nothing left to rescue.
  const auto pending = TRY(kept.at(workspace::kPending));
  if ((folders.workspace || folders.home) && !(pending && pending->run == plan->run)) {
    TRY(checkpoint(kept, *plan, folders, {.workspace = {.cache = &cache}, .progress = progress}));
  }
  // The last of that run's processes may be dying only now, and must not get to write in the next run's folder.
  TRY(workspace::remove_working_folders(kept));
  return clear_unsaved_mark(kept);
}

std::vector<std::string> unsaved_refs(const workspace::State& state) {
  std::vector<std::string> refs;
  for (const auto& [name, id] : state.refs) {
    if (name.starts_with(kUnsavedPrefix)) refs.push_back(name);
  }
  return refs;
}

Result<Fd> lock_workspace(const workspace::Workspace& kept, const std::string& holder) {
  for (int tries = 0;; ++tries) {
    auto lock = kept.lock({holder, getpid()});
    if (lock || lock.error().errnum != EWOULDBLOCK) return lock;
    const auto other = kept.holder();
    const bool is_keeper = other && other->run.starts_with(kKeeperHolder);
    if (other && !is_keeper && !has_ended(other->pid)) return lock;
    if (tries == kLockTries) {
      if (is_keeper)
        lock.error().remedy = "it is waiting to store that run's work; see that the disk has room and can be written";
      return lock;
    }
    std::this_thread::sleep_for(kLockInterval);
  }
}

}  // namespace sandboxctl::supervisor
