#include <unistd.h>

#include "base/file.h"
#include "cli/workspace_kit.h"
#include "policy/json_values.h"
#include "workspace/restore.h"

namespace sandboxctl::cli {
namespace {

Result<int> export_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace place = TRY(open_workspace(command, context));
  const workspace::Snapshot snapshot = TRY(chosen_snapshot(command, place));
  const std::string path = command.get("DIR");
  const bool made = mkdir(path.c_str(), 0777) == 0;
  if (!made && errno != EEXIST) return fail_errno(errno, "make the folder " + path);
  const Fd folder = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
  if (!TRY(list_directory(folder.get())).empty()) {
    return fail(strf("the folder {} is not empty", path), "name a new or empty one: an export replaces nothing");
  }

  const auto report =
      workspace::restore(place, command.has("--home") ? snapshot.trees.home : snapshot.trees.workspace, folder.get(),
                         {.keep_others = true, .progress = terminal_progress("exporting")});
  if (!report && made) rmdir(path.c_str());
  const workspace::RestoreReport done = TRY(with_way_back(place, report));
  return print_answer(command,
                      {{"snapshot", snapshot.id.str()},
                       {"path", policy::json_text(path)},
                       {"files", done.files},
                       {"bytes", done.bytes}},
                      strf("Exported {} ({}) of {} to {}\n", count_text(done.files, "file"), size_text(done.bytes),
                           workspace::short_id(snapshot.id), printable(path)));
}

}  // namespace

WorkspaceVerb workspace_export_verb() {
  return {"export",
          "Write a snapshot's files to a new or empty folder",
          {kWorkspaceName,
           {"DIR", WorkspaceVerb::Parameter::kRequired, "The folder"},
           kSnapshotName,
           {"--home", WorkspaceVerb::Parameter::kFlag, "Export the paths saved from HOME instead"}},
          export_workspace};
}

}  // namespace sandboxctl::cli
