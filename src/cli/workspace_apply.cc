#include "cli/workspace_project.h"

namespace sandboxctl::cli {
namespace {

project::ApplyRequest writing_request(const WorkspaceCommand& command) {
  return {.overwrite = command.all("--overwrite"),
          .skip_conflicts = command.has("--skip-conflicts"),
          .dry_run = command.has("--dry-run")};
}

std::vector<WorkspaceVerb::Parameter> writing_parameters() {
  using Parameter = WorkspaceVerb::Parameter;
  return {kWorkspaceName,
          {"--dry-run", Parameter::kFlag, "Say what would happen, and write nothing"},
          {"--skip-conflicts", Parameter::kFlag, "Leave what changed on the host meanwhile, and write the rest"},
          {"--overwrite", Parameter::kMany, "Write this although it changed on the host meanwhile", "PATH"}};
}

Result<int> apply_workspace(const WorkspaceCommand& command, const Context& context) {
  project::ApplyRequest request = writing_request(command);
  request.only = command.all("PATH");
  request.allowed = command.all("--allow");
  return write_to_project(command, context, "apply", [&](const workspace::Workspace& kept) {
    return project::apply(kept, request, context.caller);
  });
}

Result<int> undo_workspace(const WorkspaceCommand& command, const Context& context) {
  return write_to_project(command, context, "undo", [&](const workspace::Workspace& kept) {
    return project::undo(kept, writing_request(command));
  });
}

}  // namespace

WorkspaceVerb workspace_apply_verb() {
  using Parameter = WorkspaceVerb::Parameter;
  std::vector<Parameter> parameters = writing_parameters();
  parameters.push_back({"PATH", Parameter::kMany,
                        "Only these, from the project's top. A held-back file is written if it is named here"});
  parameters.push_back({"--allow", Parameter::kMany, "Write this held-back file too, with the other changes", "PATH"});
  return {"apply", "Write the changes back to the project", std::move(parameters), apply_workspace};
}

WorkspaceVerb workspace_undo_verb() {
  return {"undo", "Take the last apply back", writing_parameters(), undo_workspace};
}

}  // namespace sandboxctl::cli
