#include "supervisor/save_plan.h"

#include <sys/stat.h>

#include <array>

#include "base/path.h"
#include "base/text.h"
#include "workspace/reader.h"

namespace sandboxctl::supervisor {
namespace {

/// Never saved, in any folder, whatever the policy says: credentials, and what shells and prompts remember.
constexpr std::array kNeverSaved = {".credentials", ".bash_history",   ".zsh_history",       ".sh_history",
                                    ".ash_history", ".python_history", ".node_repl_history", "fish_history"};

/// What is left of absolute patterns at the folder `root`. A pattern that covers the folder itself gives "**".
std::vector<std::string> patterns_at(std::span<const std::string> patterns, const std::string& root) {
  const Globs there = Globs(patterns).enter_path(root);
  return there.matched() ? std::vector<std::string>{"**"} : there.remainders("");
}

KeptPaths paths_under(const std::string& root, const std::vector<std::string>& discard, const tiers::Spec& spec) {
  KeptPaths paths;
  // A folder above the root may be listed, as /tmp or /home is, and means the host's or the rest of it.
  Globs there(discard);
  for (const std::string_view name : path_components(root)) there = there.enter(std::string(name));
  paths.discard = there.matched() ? std::vector<std::string>{"**"} : there.remainders("");
  for (const char* name : kNeverSaved) paths.discard.push_back(strf("**/{}", name));
  const auto add = [&](std::vector<std::string>& list, const std::string& path) {
    if (const auto rest = path_beneath(path, root); rest && !rest->empty()) list.push_back(escape_glob(*rest));
  };
  for (const tiers::Grant& grant : spec.files.grants) {
    if (grant.source) add(paths.mounted, grant.path);
  }
  for (const channel::GeneratedFile& file : spec.generated_files) add(paths.generated, file.path);
  return paths;
}

workspace::Selection selection_of(const KeptPaths& paths, bool for_restore) {
  std::vector<std::string> discard = paths.discard;
  std::vector<std::string> untouched = paths.mounted;
  std::ranges::copy(paths.generated, std::back_inserter(for_restore ? discard : untouched));
  workspace::Selection selection{.discard = Globs(discard), .untouched = Globs(untouched)};
  if (paths.keep) selection.keep = Globs(*paths.keep);
  return selection.settled();
}

}  // namespace

workspace::Selection KeptPaths::for_restore() const { return selection_of(*this, true); }
workspace::Selection KeptPaths::for_save() const { return selection_of(*this, false); }

SavePlan plan_save(const policy::Policy& policy, const tiers::Spec& spec, std::string run) {
  const policy::Persistence& persistence = policy.persistence;
  const std::string& root = policy.sandbox.workspace.path;
  const std::string home(tiers::kHome);
  std::vector<std::string> discard = spec.files.denied;
  for (const std::string& glob : persistence.discard) {
    discard.push_back(glob.starts_with('~') ? home + glob.substr(1) : glob);
  }

  SavePlan plan{std::move(run), paths_under(root, discard, spec), paths_under(home, discard, spec)};
  if (persistence.save) plan.workspace.keep = patterns_at(*persistence.save, root);
  plan.home.keep = persistence.home;
  plan.on_disk = spec.workspace_folder.has_value();
  return plan;
}

Result<workspace::Saved> save_folders(const workspace::Workspace& kept, const std::optional<workspace::Snapshot>& head,
                                      const SavePlan& plan, const KeptFolders& folders,
                                      workspace::SaveOptions options) {
  options.workspace.folder = folders.workspace.get();
  options.workspace.selection = plan.workspace.for_save();
  options.home.folder = folders.home.get();
  options.home.selection = plan.home.for_save();
  for (const Fd* folder : {&folders.workspace, &folders.home}) {
    // The sandbox may have closed a root to its owner. If this fails, the save says so.
    if (*folder && !options.live) fchmod(folder->get(), 0755);
  }
  return workspace::save(kept, head ? &*head : nullptr, options);
}

Result<workspace::Draft> draft_after(const workspace::Workspace& kept, const std::optional<workspace::Snapshot>& head,
                                     const workspace::Trees& trees, const std::string& run,
                                     std::span<const std::string> labels) {
  workspace::Draft draft{.trees = trees, .run = run, .labels = {labels.begin(), labels.end()}};
  if (!head) return draft;
  draft.parent = head->id;
  draft.facts = head->facts;
  if (head->blobs.empty()) return draft;
  const workspace::Reader reader = TRY(workspace::Reader::open(kept));
  for (const auto& [name, content] : head->blobs) draft.blobs[name] = TRY(reader.read(content, content.size));
  return draft;
}

std::string as_typed(const workspace::Workspace& kept) {
  return kept.tenant() == workspace::kDefaultTenant ? kept.name() : strf("{} --tenant {}", kept.name(), kept.tenant());
}

std::string count_and_name(const workspace::Tally& tally) {
  constexpr size_t kMaxNameBytes = 80;
  std::vector<std::string> names = tally.names;
  for (std::string& name : names) {
    if (name.size() > kMaxNameBytes) name.replace(kMaxNameBytes - 3, std::string::npos, "...");
  }
  if (names.size() < tally.count) names.emplace_back("...");
  return strf("{} file{} ({})", tally.count, tally.count == 1 ? "" : "s", join(names, ", "));
}

}  // namespace sandboxctl::supervisor
