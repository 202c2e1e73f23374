#include "cli/workspace.h"

#include "cli/commands.h"

namespace sandboxctl::cli {

// Each is in the file of its name.
WorkspaceVerb workspace_list_verb();
WorkspaceVerb workspace_show_verb();
WorkspaceVerb workspace_diff_verb();
WorkspaceVerb workspace_apply_verb();
WorkspaceVerb workspace_undo_verb();  // With apply.
WorkspaceVerb workspace_export_verb();
WorkspaceVerb workspace_fork_verb();
WorkspaceVerb workspace_rollback_verb();
WorkspaceVerb workspace_recover_verb();
WorkspaceVerb workspace_verify_verb();
WorkspaceVerb workspace_rm_verb();
WorkspaceVerb workspace_gc_verb();
WorkspaceVerb workspace_bundle_verb();
WorkspaceVerb workspace_import_verb();
WorkspaceVerb workspace_trust_verb();
WorkspaceVerb workspace_clear_label_verb();

void declare_verb(Syntax& group, WorkspaceVerb verb, const char* tenant_help) {
  using Parameter = WorkspaceVerb::Parameter;
  verb.parameters.push_back({"--tenant", Parameter::kOptional, tenant_help, "NAME"});
  verb.parameters.push_back({"--json", Parameter::kFlag, "Print JSON"});
  group.command(verb.name, verb.help, [&](Syntax& syntax) {
    WorkspaceCommand& command = syntax.runs(verb.execute);
    for (const auto& [name, form, help, value_name] : verb.parameters) {
      if (form == Parameter::kFlag) {
        syntax.flag(name, command.flags[name], help);
        continue;
      }
      const Syntax::Argument argument = syntax.verbatim(name, value_name, command.values[name], help);
      if (form == Parameter::kRequired) argument.required();
      if (form == Parameter::kMany) argument.repeats();
    }
  });
}

void declare_workspace(Syntax& syntax) {
  for (const auto verb :
       {workspace_list_verb, workspace_show_verb, workspace_diff_verb, workspace_apply_verb, workspace_undo_verb,
        workspace_export_verb, workspace_fork_verb, workspace_rollback_verb, workspace_recover_verb,
        workspace_verify_verb, workspace_rm_verb, workspace_gc_verb, workspace_bundle_verb, workspace_import_verb,
        workspace_trust_verb, workspace_clear_label_verb}) {
    declare_verb(syntax, verb(), "Whose workspaces, as in sandbox.identity");
  }
}

}  // namespace sandboxctl::cli
