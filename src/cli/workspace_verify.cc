#include "cli/workspace_kit.h"
#include "policy/json_values.h"

namespace sandboxctl::cli {
namespace {

Result<std::vector<workspace::Workspace>> workspaces_to_verify(const WorkspaceCommand& command,
                                                               const Context& context) {
  std::vector<workspace::Workspace> places;
  if (command.has("NAME")) {
    places.push_back(TRY(open_workspace(command, context)));
    return places;
  }
  for (const workspace::Store& store : TRY(open_stores(command, context))) {
    for (const std::string& name : TRY(store.names())) places.push_back(TRY(store.find(name)));
  }
  return places;
}

Result<int> verify_workspaces(const WorkspaceCommand& command, const Context& context) {
  boost::json::array problems;
  uint64_t snapshots = 0;
  std::string text;
  for (const workspace::Workspace& place : TRY(workspaces_to_verify(command, context))) {
    std::optional<workspace::Digest> only;
    if (command.has("SNAPSHOT")) only = TRY(chosen_snapshot(command, place)).id;
    const workspace::Verification found = TRY(workspace::verify(place, only, terminal_progress("verifying")));
    snapshots += found.snapshots;
    if (found.findings.empty()) {
      text += strf("ok: {}, {}\n", place.name(), count_text(found.snapshots, "snapshot"));
      continue;
    }
    const auto good = workspace::last_good_snapshot(place);
    text += strf("damaged: {}\n", place.name());
    for (const auto& [id, problem] : found.findings) {
      text += strf("  {}{}\n", id ? workspace::short_id(*id) + ": " : "", printable(problem));
      problems.push_back(boost::json::object{{"workspace", place.name()},
                                             {"tenant", place.tenant()},
                                             {"snapshot", policy::text_or_null(id ? id->str() : "")},
                                             {"problem", policy::json_text(problem)},
                                             {"last_good", policy::text_or_null(good ? good->id.str() : "")}});
    }
    const auto state = place.state();
    if (state && good && state->ref(workspace::kHead) == good->id) {
      text += "the head is whole, so runs can go on\n";
    } else {
      text += workspace::offer_last_good(place, Error{.errnum = EBADMSG}).remedy + "\n";
    }
  }
  TRY(print_answer(command, {{"ok", problems.empty()}, {"snapshots", snapshots}, {"problems", problems}},
                   text.empty() ? "No workspaces.\n" : text));
  return problems.empty() ? 0 : 1;
}

}  // namespace

WorkspaceVerb workspace_verify_verb() {
  return {"verify",
          "Read every byte of the snapshots, and check it against their signatures",
          {{"NAME", WorkspaceVerb::Parameter::kOptional, "The workspace. By default, all"},
           {"SNAPSHOT", WorkspaceVerb::Parameter::kOptional, "Only this one"}},
          verify_workspaces};
}

}  // namespace sandboxctl::cli
