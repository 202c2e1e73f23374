#include "workspace/verify.h"

#include <algorithm>

#include "workspace/content_walk.h"
#include "workspace/records.h"

namespace sandboxctl::workspace {
namespace {

ContentWalk checking_walk(const std::shared_ptr<Objects>& objects, const Progress& progress) {
  return {objects, [objects](const Content& content) { return objects->check(content); }, progress};
}

}  // namespace

Result<> check_snapshot(const Workspace& workspace, const Snapshot& snapshot) {
  return checking_walk(TRY(Objects::open(workspace.place())), {}).add(snapshot);
}

std::optional<Snapshot> last_good_snapshot(const Workspace& workspace) {
  auto state = read_state(workspace, true);
  const auto objects = Objects::open(workspace.place());
  if (!objects || !state) return std::nullopt;
  // The head first, and then what came before it. What a rollback left behind comes last.
  std::vector<Digest>& ids = state->snapshots;
  const auto head = std::ranges::find(ids, state->ref(kHead).value_or(Digest()));
  if (head != ids.end()) std::ranges::rotate(ids, head + 1);
  std::ranges::reverse(ids);
  ContentWalk walk = checking_walk(*objects, {});
  for (const Digest& id : ids) {
    auto snapshot = workspace.snapshot(id);
    if (snapshot && walk.add(*snapshot)) return std::move(*snapshot);
  }
  return std::nullopt;
}

Error offer_last_good(const Workspace& workspace, Error error) {
  if (!is_damage(error)) return error;
  const Tenant& tenant = *workspace.place();
  if (const auto good = last_good_snapshot(workspace)) {
    error.remedy = strf("the last good snapshot is {}; go back to it with:\n  {}", short_id(good->id),
                        tenant.command(strf("rollback {} {}", workspace.name(), short_id(good->id))));
  } else {
    error.remedy = strf("no good snapshot is left; restore {} from a backup, or start again with:\n  {}", tenant.path,
                        tenant.command("rm --force " + workspace.name()));
  }
  return error;
}

Result<Verification> verify(const Workspace& workspace, const std::optional<Digest>& only, const Progress& progress) {
  const Pin pin = TRY(workspace.place()->pin());
  Verification verification;
  auto state = workspace.state();
  if (!state) {
    if (!is_damage(state.error())) return Failure(state.error());
    verification.findings.push_back({std::nullopt, state.error().message});
    state = read_state(workspace, true).value_or(State());
  }
  // A save may end while this runs, so the packs are listed after the state has been read.
  ContentWalk walk = checking_walk(TRY(Objects::open(workspace.place(), Objects::Stamps::kIgnore, pin)), progress);
  for (const Digest& id : only ? std::vector{*only} : held_snapshots(*state)) {
    ++verification.snapshots;
    const auto snapshot = workspace.snapshot(id);
    const auto checked = snapshot ? walk.add(*snapshot) : Failure(snapshot.error());
    if (checked) continue;
    if (!is_damage(checked.error())) return Failure(checked.error());
    verification.findings.push_back({id, checked.error().message});
  }
  return verification;
}

}  // namespace sandboxctl::workspace
