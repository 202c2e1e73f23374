#include "base/text.h"
#include "cli/output.h"
#include "cli/workspace_kit.h"
#include "supervisor/pending_save.h"
#include "supervisor/unsaved.h"

namespace sandboxctl::cli {
namespace {

Result<std::string> choose_unsaved(const workspace::Workspace& kept, const std::string& run) {
  std::vector<std::string> refs = supervisor::unsaved_refs(TRY(kept.state()));
  const std::string wanted = run.starts_with(supervisor::unsaved_ref("")) ? run : supervisor::unsaved_ref(run);
  std::erase_if(refs, [&](const std::string& ref) { return !ref.starts_with(wanted); });
  if (refs.size() == 1) return refs[0];
  if (refs.empty())
    return fail(strf("the workspace {} has no unsaved work{}", kept.name(), run.empty() ? "" : " of that run"));
  return fail("several runs left unsaved work: " + join(refs, ", "),
              strf("look at each with `sandboxctl workspace diff {} REF`, and name one", supervisor::as_typed(kept)));
}

Result<int> recover_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace kept = TRY(open_workspace(command, context));
  const Fd lock = TRY(supervisor::lock_workspace(kept, "workspace recover"));
  TRY(supervisor::rescue(kept, {}, terminal_progress("storing")));
  const std::string ref = TRY(choose_unsaved(kept, command.get("RUN")));
  const workspace::State before = TRY(kept.state());
  const audit::Digest id = before.refs.at(ref);
  const bool discards = command.has("--discard");

  workspace::Update update{.drop = {ref},
                           .event = workspace::Event{discards ? "discard" : "recover",
                                                     strf("{}, the snapshot {}", ref, workspace::short_id(id))}};
  if (!discards) {
    TRY(supervisor::refuse_if_pending(kept));
    update.set[workspace::kHead] = id;
  }
  TRY(kept.update(update));

  std::string text = strf("{} the snapshot {}.\n", discards ? "Dropped" : "The head is now", workspace::short_id(id));
  if (const auto head = before.ref(workspace::kHead); head && !discards) {
    text += strf("To go back: sandboxctl workspace rollback {} {}\n", supervisor::as_typed(kept),
                 workspace::short_id(*head));
  }
  return print_answer(command, boost::json::object{{"snapshot", id.str()}, {"recovered", !discards}}, text);
}

}  // namespace

WorkspaceVerb workspace_recover_verb() {
  using Parameter = WorkspaceVerb::Parameter;
  return {"recover",
          "Take the work of a run that was killed, or could not save",
          {kWorkspaceName,
           {"RUN", Parameter::kOptional, "Which run's, if there are several"},
           {"--discard", Parameter::kFlag, "Drop that work instead"}},
          recover_workspace};
}

}  // namespace sandboxctl::cli
