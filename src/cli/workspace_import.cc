#include <unistd.h>

#include "base/file.h"
#include "cli/workspace_kit.h"
#include "workspace/bundle.h"

namespace sandboxctl::cli {
namespace {

Result<int> import_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Store store = TRY(open_store(command, context));
  const std::string path = command.get("BUNDLE");
  const Fd file = TRY(path == "-" ? duplicate(STDIN_FILENO) : open_at(AT_FDCWD, path, O_RDONLY));
  const auto name = command.has("NAME") ? std::optional(command.get("NAME")) : std::nullopt;
  const auto [head, signer] = TRY(workspace::import_bundle(store, file.get(), name, terminal_progress("importing")));
  boost::json::object json = snapshot_json(head);
  json["signer"] = signer;
  return print_answer(command, json,
                      strf("Imported {}: {}, {}, labels: {}\n", head.workspace, count_text(head.trees.files, "file"),
                           size_text(head.trees.bytes), labels_text(head.labels)));
}

}  // namespace

WorkspaceVerb workspace_import_verb() {
  return {"import",
          "Make a workspace from a bundle whose signer is trusted",
          {{"BUNDLE", WorkspaceVerb::Parameter::kRequired, "The file; - is standard input"},
           {"NAME", WorkspaceVerb::Parameter::kOptional, "By default, the name that it had"}},
          import_workspace};
}

}  // namespace sandboxctl::cli
