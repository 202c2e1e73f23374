#include "cli/workspace_kit.h"
#include "policy/json_values.h"
#include "workspace/manage.h"

namespace sandboxctl::cli {
namespace {

Result<int> clear_workspace_label(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace place = TRY(open_workspace(command, context));
  const std::string label = command.get("LABEL");
  TRY(with_way_back(place, workspace::clear_label(place, label)));
  const workspace::Labels left = TRY(place.state()).labels;
  return print_answer(command, {{"cleared", policy::json_text(label)}, {"labels", labels_json(left)}},
                      strf("Cleared {} from {}, on record. Labels left: {}\n", label, place.name(), labels_text(left)));
}

}  // namespace

WorkspaceVerb workspace_clear_label_verb() {
  return {"clear-label",
          "Take a label off a workspace, on record",
          {kWorkspaceName, {"LABEL", WorkspaceVerb::Parameter::kRequired, "The label"}},
          clear_workspace_label};
}

}  // namespace sandboxctl::cli
