#include "base/text.h"
#include "cli/workspace_kit.h"
#include "policy/json_values.h"
#include "workspace/manage.h"

namespace sandboxctl::cli {
namespace {

void list_one_workspace(const workspace::Workspace& place, boost::json::array& json,
                        std::vector<std::vector<std::string>>& rows) {
  const auto state = place.state();
  const auto head = place.at(workspace::kHead);
  const workspace::Snapshot* saved = head && *head ? &**head : nullptr;
  const workspace::Labels labels = state ? state->labels : workspace::Labels();
  const auto holder = place.holder();
  const bool pending = state && state->ref(workspace::kPending);
  const bool unsaved = !holder && workspace::has_unsaved_work(place);  // A live run's work is not saved yet.

  std::vector<std::string> notes;
  if (!head) notes.emplace_back("damaged");
  if (holder) notes.push_back("in use by " + holder->run);
  if (pending) notes.emplace_back("a save is pending");
  if (unsaved) notes.emplace_back("unsaved work: see `workspace recover`");
  if (!labels.empty()) notes.push_back("labels: " + labels_text(labels));
  rows.push_back({place.name(), place.tenant(), saved != nullptr ? workspace::short_id(saved->id) : "-",
                  saved != nullptr ? time_text(saved->time) : "-",
                  std::to_string(saved != nullptr ? saved->trees.files : 0),
                  size_text(saved != nullptr ? saved->trees.bytes : 0), join(notes, "; ")});
  json.push_back(boost::json::object{{"name", place.name()},
                                     {"tenant", place.tenant()},
                                     {"head", saved != nullptr ? boost::json::value(snapshot_json(*saved)) : nullptr},
                                     {"labels", labels_json(labels)},
                                     {"pending", pending},
                                     {"unsaved", unsaved},
                                     {"holder", policy::text_or_null(holder ? holder->run : "")},
                                     {"problem", policy::text_or_null(head ? "" : head.error().message)}});
}

Result<int> list_workspaces(const WorkspaceCommand& command, const Context& context) {
  boost::json::array json;
  std::vector<std::vector<std::string>> rows{{"NAME", "TENANT", "HEAD", "SAVED", "FILES", "SIZE", "NOTES"}};
  for (const workspace::Store& store : TRY(open_stores(command, context))) {
    for (const std::string& name : TRY(store.names())) {
      const auto place = store.find(name);
      if (!place && place.error().errnum == ENOENT) continue;  // Just removed.
      list_one_workspace(TRY(place), json, rows);
    }
  }
  return print_answer(
      command, json, json.empty() ? "No workspaces. `sandboxctl run --workspace NAME` makes one.\n" : table_text(rows));
}

}  // namespace

WorkspaceVerb workspace_list_verb() { return {"list", "List the workspaces", {}, list_workspaces}; }

}  // namespace sandboxctl::cli
