#include "cli/workspace_kit.h"
#include "workspace/manage.h"

namespace sandboxctl::cli {
namespace {

Result<int> fork_named_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace place = TRY(open_workspace(command, context));
  const workspace::Snapshot from = TRY(chosen_snapshot(command, place));
  const workspace::Snapshot head =
      TRY(with_way_back(place, workspace::fork_workspace(place, from, command.get("NEW"))));
  return print_answer(command, snapshot_json(head),
                      strf("Made {} from {} at {}\n", head.workspace, place.name(), workspace::short_id(from.id)));
}

}  // namespace

WorkspaceVerb workspace_fork_verb() {
  return {"fork",
          "Make a new workspace from a snapshot",
          {kWorkspaceName, {"NEW", WorkspaceVerb::Parameter::kRequired, "The new one's name"}, kSnapshotName},
          fork_named_workspace};
}

}  // namespace sandboxctl::cli
