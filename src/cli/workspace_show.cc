#include <ranges>

#include "base/text.h"
#include "cli/workspace_kit.h"
#include "policy/json_values.h"
#include "workspace/manage.h"
#include "workspace/reader.h"
#include "workspace/tenant.h"

namespace sandboxctl::cli {
namespace {

struct ShownWorkspace {
  boost::json::object json;
  std::string text;
};

void show_summary(const workspace::Workspace& place, const workspace::State& state, ShownWorkspace& out) {
  const auto holder = place.holder();
  const bool pending = state.ref(workspace::kPending).has_value();
  const bool unsaved = !holder && workspace::has_unsaved_work(place);  // A live run's work is not saved yet.
  boost::json::object refs;
  for (const auto& [ref, id] : state.refs) refs[ref] = id.str();
  out.json = {
      {"name", place.name()}, {"tenant", place.tenant()}, {"labels", labels_json(state.labels)},
      {"pending", pending},   {"unsaved", unsaved},       {"holder", policy::text_or_null(holder ? holder->run : "")},
      {"refs", refs},         {"head", nullptr}};
  std::vector<std::vector<std::string>> rows{
      {"workspace", place.name()}, {"tenant", place.tenant()}, {"labels", labels_text(state.labels)}};
  if (holder) rows.push_back({"in use by", strf("{} (pid {})", holder->run, holder->pid)});
  if (pending) rows.push_back({"pending", "a save waits for approval: see `sandboxctl approvals list`"});
  if (unsaved) {
    rows.push_back(
        {"unsaved", strf("a run could not save: see `{}`", place.place()->command("recover " + place.name()))});
  }
  out.text = table_text(rows);
}

void show_snapshots(const workspace::Workspace& place, const workspace::State& state, ShownWorkspace& out) {
  boost::json::array json;
  std::vector<std::vector<std::string>> rows{{"SNAPSHOT", "SAVED", "FILES", "SIZE", "RUN", "LABELS", ""}};
  const std::vector<workspace::Digest> ids = workspace::held_snapshots(state);
  for (size_t i = ids.size(); i-- > 0;) {
    std::vector<std::string> refs;
    for (const auto& [ref, id] : state.refs) {
      if (id == ids[i] && !ref.starts_with(workspace::kLocalPrefix)) refs.push_back(ref);
    }
    if (refs.empty() && i >= state.snapshots.size()) continue;
    const auto snapshot = place.snapshot(ids[i]);
    if (!snapshot) {
      json.push_back(
          boost::json::object{{"id", ids[i].str()}, {"problem", policy::json_text(snapshot.error().message)}});
      refs.emplace_back("damaged");
      rows.push_back({workspace::short_id(ids[i]), "-", "-", "-", "-", "-", join(refs, ", ")});
      continue;
    }
    json.push_back(snapshot_json(*snapshot));
    if (state.ref(workspace::kHead) == ids[i]) out.json["head"] = json.back();
    rows.push_back({workspace::short_id(ids[i]), time_text(snapshot->time), std::to_string(snapshot->trees.files),
                    size_text(snapshot->trees.bytes), snapshot->run.empty() ? "-" : snapshot->run,
                    labels_text(snapshot->labels), join(refs, ", ")});
  }
  out.text += json.empty() ? "\nNothing has been saved yet.\n" : "\n" + table_text(rows);
  out.json["snapshots"] = std::move(json);
}

void show_history(const workspace::State& state, ShownWorkspace& out) {
  boost::json::array json;
  std::vector<std::vector<std::string>> rows{{"WHEN", "WHO", "WHAT"}};
  for (const workspace::Event& event : std::views::reverse(state.history)) {
    json.push_back(boost::json::object{{"time", time_text(event.time)},
                                       {"who", policy::json_text(event.who)},
                                       {"action", policy::json_text(event.action)},
                                       {"detail", policy::json_text(event.detail)}});
    rows.push_back({time_text(event.time), event.who, event.action + " " + event.detail});
  }
  if (!json.empty()) out.text += "\n" + table_text(rows);
  out.json["history"] = std::move(json);
}

Result<ShownWorkspace> show_files(const workspace::Workspace& place, const workspace::Snapshot& snapshot) {
  const workspace::Reader reader = TRY(workspace::Reader::open(place));
  boost::json::array json;
  std::vector<std::vector<std::string>> rows;
  for (const bool home : {false, true}) {
    const auto add = [&](const std::string& relative, const workspace::Entry& entry) -> Result<bool> {
      const std::string path = home ? "~/" + relative : relative;
      const bool folder = entry.kind == workspace::Kind::kFolder;
      const bool link = entry.kind == workspace::Kind::kSymlink;
      const uint64_t size = folder ? 0 : entry.content.size;
      const std::string mode = strf("{:04o}", entry.mode);
      json.push_back(boost::json::object{{"path", policy::json_text(path)},
                                         {"type", folder ? "folder"
                                                  : link ? "symlink"
                                                         : "file"},
                                         {"mode", mode},
                                         {"size", size},
                                         {"target", policy::text_or_null(entry.target)}});
      rows.push_back({mode, folder || link ? "-" : size_text(size),
                      path + (folder ? "/"
                              : link ? " -> " + entry.target
                                     : "")});
      return true;
    };
    TRY(reader.walk(home ? snapshot.trees.home : snapshot.trees.workspace, add));
  }
  ShownWorkspace out{snapshot_json(snapshot), table_text({{"snapshot", snapshot.id.str()},
                                                          {"saved", time_text(snapshot.time)},
                                                          {"run", snapshot.run.empty() ? "-" : snapshot.run},
                                                          {"labels", labels_text(snapshot.labels)}})};
  out.json["entries"] = std::move(json);
  if (!rows.empty()) out.text += "\n" + table_text(rows);
  return out;
}

Result<int> show_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace place = TRY(open_workspace(command, context));
  ShownWorkspace out;
  if (command.has("SNAPSHOT")) {
    out = TRY(with_way_back(place, show_files(place, TRY(chosen_snapshot(command, place)))));
  } else {
    const workspace::State state = TRY(with_way_back(place, place.state()));
    show_summary(place, state, out);
    show_snapshots(place, state, out);
    show_history(state, out);
  }
  return print_answer(command, out.json, out.text);
}

}  // namespace

WorkspaceVerb workspace_show_verb() {
  return {"show",
          "Print a workspace's snapshots, labels and history, or one snapshot's files",
          {kWorkspaceName,
           {"SNAPSHOT", WorkspaceVerb::Parameter::kOptional, "List the files of this one: an id, `head` or `pending`"}},
          show_workspace};
}

}  // namespace sandboxctl::cli
