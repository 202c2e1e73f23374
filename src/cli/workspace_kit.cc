#include "cli/workspace_kit.h"

#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "channel/traced_path.h"
#include "cli/output.h"
#include "policy/json_values.h"
#include "project/base.h"
#include "supervisor/save_plan.h"

namespace sandboxctl::cli {
namespace {

/// The folder that it is a copy of. Empty if it has none, or is too damaged to say.
std::string project_folder_of(const workspace::Workspace& kept) {
  const auto head = kept.at(workspace::kHead);
  if (!head || !*head) return "";
  const auto base = project::base_of(kept, **head);
  return base && *base ? (*base)->record.location.folder : "";
}

Result<workspace::Workspace> workspace_of_project(const std::vector<workspace::Store>& stores,
                                                  const std::string& folder) {
  std::vector<workspace::Workspace> copies;
  std::vector<std::string> names;
  for (const workspace::Store& store : stores) {
    for (const std::string& name : TRY(store.names())) {
      auto kept = store.find(name);
      if (!kept || project_folder_of(*kept) != folder) continue;
      names.push_back(supervisor::as_typed(*kept));
      copies.push_back(std::move(*kept));
    }
  }
  if (copies.size() == 1) return std::move(copies[0]);
  if (copies.empty()) {
    return fail(strf("no workspace is a copy of {}", folder),
                "name the folder that `run --project` was given, or see: sandboxctl workspace list");
  }
  return fail(strf("{} workspaces are copies of {}", copies.size(), folder), "name one of them:\n" + join(names, "\n"));
}

}  // namespace

Result<workspace::Store> open_store(const WorkspaceCommand& command, const Context& context) {
  return workspace::Store::open(TRY(StateDirectory::open(context.caller)), command.get("--tenant"), context.clock);
}

Result<std::vector<workspace::Store>> open_stores(const WorkspaceCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  if (command.has("--tenant")) TRY(workspace::check_name(command.get("--tenant")));
  std::vector<workspace::Store> stores;
  for (const std::string& tenant : TRY(workspace::Store::tenants(state))) {
    if (command.has("--tenant") && tenant != command.get("--tenant")) continue;
    stores.push_back(TRY(workspace::Store::open(state, tenant, context.clock)));
  }
  return stores;
}

Result<workspace::Workspace> open_workspace(const WorkspaceCommand& command, const Context& context) {
  const std::string name = command.get("NAME");
  if (name.starts_with('.') || name.contains('/')) {  // No workspace has such a name.
    if (const auto traced = channel::trace_path(name); traced && S_ISDIR(traced->type)) {
      return workspace_of_project(TRY(open_stores(command, context)), traced->found.path);
    }
  }
  auto found = TRY(open_store(command, context)).find(name);
  if (found || found.error().errnum != ENOENT || command.has("--tenant")) return found;
  std::vector<std::string> tenants;
  for (const workspace::Store& store : TRY(open_stores(command, context))) {
    auto other = store.find(name);
    if (!other) continue;
    tenants.push_back(other->tenant());
    found = std::move(other);
  }
  if (tenants.size() < 2) return found;
  return fail(strf("the tenants {} each have a workspace {}", join(tenants, ", "), name), "choose with --tenant");
}

Result<workspace::Snapshot> chosen_snapshot(const WorkspaceCommand& command, const workspace::Workspace& workspace) {
  return with_way_back(workspace, workspace.find(command.has("SNAPSHOT") ? command.get("SNAPSHOT") : workspace::kHead));
}

Result<int> print_answer(const WorkspaceCommand& command, const boost::json::value& json, std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  TRY(print(command.json() ? boost::json::serialize(json) + "\n" : join(lines, "\n")));
  return 0;
}

boost::json::array labels_json(const workspace::Labels& labels) { return policy::array_of(labels, policy::json_text); }

boost::json::object snapshot_json(const workspace::Snapshot& snapshot) {
  return {{"id", snapshot.id.str()},
          {"workspace", snapshot.workspace},
          {"tenant", snapshot.tenant},
          {"parent", policy::text_or_null(snapshot.parent ? snapshot.parent->str() : "")},
          {"time", time_text(snapshot.time)},
          {"run", policy::text_or_null(snapshot.run)},
          {"labels", labels_json(snapshot.labels)},
          {"files", snapshot.trees.files},
          {"bytes", snapshot.trees.bytes}};
}

std::string labels_text(const workspace::Labels& labels) {
  return labels.empty() ? "none" : printable(join(std::vector(labels.begin(), labels.end()), ", "));
}

}  // namespace sandboxctl::cli
