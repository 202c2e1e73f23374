#include "workspace/manage.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/beneath.h"
#include "base/text.h"
#include "workspace/records.h"
#include "workspace/verify.h"

namespace sandboxctl::workspace {
namespace {

std::string marker_path(const Workspace& workspace) { return strf("{}/{}", workspace.own_path(), kUnsavedMarker); }

Result<Fd> lock_for(const Workspace& workspace, const std::string& verb) {
  return workspace.lock({"workspace " + verb, getpid()});
}

Result<> refuse_to_lose_work(const Workspace& workspace) {
  const std::vector<std::string> stakes = work_at_stake(workspace);
  if (stakes.empty()) return {};
  return fail(strf("the workspace {} has {}", workspace.name(), join(stakes, " and ")),
              strf("`{}` says how to keep it; add --force to throw it away",
                   workspace.place()->command("show " + workspace.name())));
}

Result<Digest> snapshot_before_head(const Workspace& workspace) {
  const State state = TRY(read_state(workspace, true));
  const auto head = std::ranges::find(state.snapshots, state.ref(kHead).value_or(Digest()));
  if (head == state.snapshots.end() || head == state.snapshots.begin()) {
    return fail(strf("the workspace {} has no earlier snapshot", workspace.name()));
  }
  // After an earlier rollback, the head's parent is not its neighbour in time.
  const auto record = workspace.snapshot(*head);
  const auto parent = std::ranges::find(state.snapshots, record ? record->parent.value_or(Digest()) : Digest());
  return parent != state.snapshots.end() ? *parent : *(head - 1);
}

}  // namespace

// Each is moved aside first, so that half a folder is never taken for a run's work.
Result<> remove_working_folders(const Workspace& workspace) {
  constexpr const char* kAside = "files.old";
  const Fd own = TRY(workspace.own_folder());
  const auto remove_aside = [&] {
    const auto removed = remove_tree(own.get(), kAside);
    return removed || removed.error().errnum == ENOENT ? Result<>() : removed;
  };
  TRY(remove_aside());
  unlinkat(own.get(), kWorkingCache, 0);
  for (const char* name : {kWorkingFolder, kWorkingHome}) {
    if (renameat(own.get(), name, own.get(), kAside) == 0) {
      TRY(remove_aside());
    } else if (errno != ENOENT) {
      return fail_errno(errno, "remove the workspace's folder");
    }
  }
  return {};
}

bool has_unsaved_work(const Workspace& workspace) {
  const State state = read_state(workspace, true).value_or(State());
  return std::ranges::any_of(state.refs, [](const auto& ref) { return ref.first.starts_with(kUnsavedPrefix); }) ||
         access(marker_path(workspace).c_str(), F_OK) == 0;
}

std::vector<std::string> work_at_stake(const Workspace& workspace) {
  std::vector<std::string> stakes;
  if (read_state(workspace, true).value_or(State()).ref(kPending)) stakes.emplace_back("a pending snapshot");
  if (has_unsaved_work(workspace)) stakes.emplace_back("unsaved work");
  return stakes;
}

Result<Transfer> prepare_transfer(const Workspace& source, const Snapshot& head) {
  const State state = TRY(source.state());
  Transfer transfer{{{kHead, head}}, state.labels};
  // The head's own labels are the workspace's already, unless an operator has cleared them.
  if (state.ref(kHead) != head.id) transfer.labels.insert(head.labels.begin(), head.labels.end());
  for (const auto& [ref, id] : state.refs) {
    if (ref != kHead && ref != kCheckpoint && !awaits_operator(ref))
      transfer.refs.emplace(ref, TRY(source.snapshot(id)));
  }
  return transfer;
}

void drop_local_parts(Transfer& transfer) {
  const auto is_local = [](const auto& named) { return named.first.starts_with(kLocalPrefix); };
  std::erase_if(transfer.refs, is_local);
  for (auto& [ref, snapshot] : transfer.refs) {
    std::erase_if(snapshot.facts, is_local);
    std::erase_if(snapshot.blobs, is_local);
  }
}

Result<Snapshot> receive_transfer(const Tenant& tenant, const std::string& name, Transfer transfer, Event event) {
  transfer.refs.at(kHead).labels = transfer.labels;
  TRY(make_workspace(tenant, name, [&](int folder) -> Result<State> {
    State state{.labels = transfer.labels};
    for (auto& [ref, snapshot] : transfer.refs) {
      snapshot.tenant = tenant.name;
      snapshot.workspace = name;
      snapshot.parent.reset();
      snapshot.id = TRY(write_record(tenant, folder, snapshot));
      state.refs[ref] = snapshot.id;
    }
    state.snapshots = {state.refs.at(kHead)};
    add_event(tenant, state, std::move(event));
    return state;
  }));
  return transfer.refs.at(kHead);
}

Result<Snapshot> fork_workspace(const Workspace& source, const Snapshot& from, const std::string& name) {
  const Pin pin = TRY(source.place()->pin());
  TRY(check_snapshot(source, from));
  Transfer transfer = TRY(prepare_transfer(source, from));
  return receive_transfer(*source.place(), name, std::move(transfer),
                          {"fork", strf("from {} at {}", source.name(), short_id(from.id))});
}

Result<Snapshot> roll_back(const Workspace& workspace, const std::optional<std::string>& target, bool force) {
  const Fd lock = TRY(lock_for(workspace, "rollback"));
  const Pin pin = TRY(workspace.place()->pin());
  if (!force) TRY(refuse_to_lose_work(workspace));
  Snapshot chosen = TRY(target ? workspace.find(*target) : workspace.snapshot(TRY(snapshot_before_head(workspace))));
  TRY(check_snapshot(workspace, chosen));
  TRY(edit_state(workspace, true, [&](State& state) {
    const auto head = state.ref(kHead);
    Update update{
        .set = {{kHead, chosen.id}},
        .drop = {kCheckpoint},
        .event = Event{"rollback", strf("from {} to {}", head ? short_id(*head) : "nothing", short_id(chosen.id))}};
    for (const auto& [ref, id] : state.refs) {
      if (!awaits_operator(ref)) continue;
      update.drop.push_back(ref);
      if (id != chosen.id) update.event->detail += strf(", dropping {} {}", ref, short_id(id));
    }
    return apply_update(workspace, update, state);
  }));
  TRY(remove_working_folders(workspace));
  if (unlink(marker_path(workspace).c_str()) < 0 && errno != ENOENT) {
    return fail_errno(errno, "remove " + marker_path(workspace));
  }
  return chosen;
}

Result<> clear_label(const Workspace& workspace, const std::string& label) {
  const Fd lock = TRY(lock_for(workspace, "clear-label"));
  return edit_state(workspace, false, [&](State& state) -> Result<> {
    if (state.labels.erase(label) == 0) {
      const std::vector<std::string> held(state.labels.begin(), state.labels.end());
      return fail(strf("the workspace {} does not hold the label {}", workspace.name(), label),
                  held.empty() ? "it holds none" : "it holds: " + join(held, ", "));
    }
    add_event(*workspace.place(), state, {"clear-label", label});
    return {};
  });
}

Result<> remove_workspace(const Workspace& workspace, bool force) {
  const Fd lock = TRY(lock_for(workspace, "rm"));
  if (!force) TRY(refuse_to_lose_work(workspace));
  const Pin pin = TRY(workspace.place()->pin());
  const int parent = workspace.place()->workspaces.get();
  const std::string doomed = draft_name();
  if (renameat(parent, workspace.name().c_str(), parent, doomed.c_str()) < 0) {
    return fail_errno(errno, "remove the workspace " + workspace.name());
  }
  TRY(sys(fsync(parent), "sync the removal of {}", workspace.name()));
  return remove_tree(parent, doomed);
}

}  // namespace sandboxctl::workspace
