// The section `persistence`, and sandbox.workspace.persistent.

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Result<std::string> read_saved_path(const Node& entry, const std::string& workspace) {
  std::vector<std::string> glob{normal_path(entry.text)};
  const Globs there = Globs(glob).enter_path(workspace);
  if (!starts_at_home(entry.text) && (there.matched() || !there.exhausted())) return std::move(glob[0]);
  return fail_at(entry.line, strf("{} is not in the workspace, so it cannot be saved", excerpt(entry.text)),
                 strf("name a path under {}; paths under the sandbox's HOME go in persistence.home", workspace));
}

Result<std::string> read_home_path(const Node& entry) {
  std::string_view path = entry.text;
  if (starts_at_home(path)) path.remove_prefix(std::min<size_t>(2, path.size()));
  if (path.starts_with('/') || std::ranges::count(path_components(path), "..") > 0) {
    return fail_at(entry.line, strf("{} is not a path under HOME", excerpt(entry.text)),
                   "write it from HOME on, as in .agent/sessions");
  }
  const std::string glob = normal_path(strf("/{}", path));
  TRY(at_line(entry.line, check_glob(glob)));
  return glob == "/" ? "**" : glob.substr(1);
}

}  // namespace

Result<> read_persistence(const Node& document, Draft& draft) {
  Persistence& out = draft.policy.persistence;
  const Node& persistent = document["sandbox"]["workspace"]["persistent"];
  if (persistent.text == "true") out.persistent = draft.origin(persistent.line);

  const Node& section = document["persistence"];
  if (const Node* save = section.find("save")) {
    out.save.emplace();
    for (const Node& entry : save->children) {
      out.save->push_back(TRY(read_saved_path(entry, draft.policy.sandbox.workspace.path)));
    }
    if (save->children.empty()) {
      draft.warn("empty_list", save->line, "persistence.save is empty, so nothing in the workspace is saved",
                 "list what to keep, or remove the key to keep all of it");
    }
  }
  for (const Node& entry : section["discard"].children) {
    // The other entries are process_state and shell_history, which are never saved.
    if (entry.text.starts_with('/')) out.discard.push_back(normal_path(entry.text));
    if (starts_at_home(entry.text)) out.discard.push_back("~" + normal_path("/" + entry.text.substr(1)));
  }
  for (const Node& entry : section["home"].children) out.home.push_back(TRY(read_home_path(entry)));
  if (const Node* advisories = section.find("advisories")) {
    out.advisories = TRY(draft.host_path(*advisories));
    draft.policy.own_files.push_back(out.advisories);
  }
  out.checkpoint_seconds = number_in(section["checkpoint_seconds"]).value_or(out.checkpoint_seconds);
  return {};
}

}  // namespace sandboxctl::policy
