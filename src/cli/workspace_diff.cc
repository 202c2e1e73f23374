#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "cli/output.h"
#include "cli/workspace_project.h"
#include "policy/json_values.h"
#include "project/git_state.h"
#include "project/patch.h"
#include "project/stored.h"

namespace sandboxctl::cli {
namespace {

/// What is compared.
struct Comparison {
  project::Side before;
  project::Side after;
  std::optional<workspace::Digest> from;  // Nothing for a project's base, or for no snapshot at all.
  workspace::Snapshot to;
  std::optional<project::Base> base;  // If `before` is that.
  std::vector<std::string> paths;
};

/// Of the words after NAME, up to two name snapshots, and the rest paths.
Result<Comparison> choose_comparison(const WorkspaceCommand& command, const workspace::Workspace& kept) {
  Comparison made{.paths = command.all("WHAT")};
  std::vector<workspace::Snapshot> named;
  while (named.size() < 2 && !made.paths.empty()) {
    auto snapshot = kept.find(made.paths[0]);
    if (!snapshot && snapshot.error().errnum == EBADMSG) return Failure(snapshot.error());
    if (!snapshot) break;
    named.push_back(std::move(*snapshot));
    made.paths.erase(made.paths.begin());
  }
  if (named.empty()) {
    const bool waits = TRY(kept.state()).ref(workspace::kPending).has_value();
    if (waits) note("this is the save that waits for approval");
    named.push_back(TRY(kept.find(waits ? workspace::kPending : workspace::kHead)));
  }
  made.to = named.back();
  if (named.size() == 1) made.base = TRY(project::base_of(kept, made.to));

  const bool of_home = command.has("--home");
  if (of_home) made.base.reset();

  const std::optional<workspace::Digest> earlier_id = named.size() == 2 ? std::optional(named[0].id) : made.to.parent;
  const auto earlier = earlier_id ? kept.snapshot(*earlier_id) : Result<workspace::Snapshot>(workspace::Snapshot());
  if (!earlier && !made.base) return fail_within("the snapshot before this one", earlier.error(), "name two snapshots");
  if (!made.base) made.from = earlier_id;
  if (earlier && !of_home && earlier->trees.home.content != made.to.trees.home.content) {
    note("this save also changed files in HOME; see them with --home");
  }
  const auto root = of_home ? &workspace::Trees::home : &workspace::Trees::workspace;
  const workspace::Reader reader = TRY(workspace::Reader::open(kept));
  made.before = TRY(project::side_of(reader, made.base ? made.base->tree : earlier->trees.*root));
  made.after = TRY(project::side_of(reader, made.to.trees.*root));
  return made;
}

Result<> print_patches(const WorkspaceCommand& command, const Context& context, const Comparison& sides,
                       const std::vector<project::FileChange>& files) {
  project::PatchOptions options{.binary = command.has("--binary"), .text = command.has("--text")};
  if (command.has("--unified")) {
    const auto lines = parse_integer<uint32_t>(command.get("--unified"));
    if (!lines) return fail(strf("--unified: '{}' is not a number of lines", command.get("--unified")));
    options.context = *lines;
  }
  const bool on_terminal = isatty(STDOUT_FILENO) == 1;
  const bool colour =
      context.caller.get("NO_COLOR").value_or("").empty() && context.caller.get("TERM").value_or("dumb") != "dumb";
  const project::Sink sink = [&](std::string_view lines) {
    return on_terminal ? print(project::for_terminal(lines, colour)) : print(lines);
  };
  for (const project::FileChange& file : files)
    TRY(project::write_patch(file, sides.before, sides.after, options, sink));
  return {};
}

boost::json::object file_change_json(const project::FileChange& file, const project::FileCount& count) {
  const auto mode = [](const std::optional<project::Item>& item) {
    return policy::text_or_null(item ? project::git_mode(*item) : "");
  };
  return {{"path", policy::json_text(file.path)},
          {"status", std::string(1, file.status())},
          {"old_path", policy::text_or_null(file.status() == 'R' ? file.old_path : "")},
          {"old_mode", mode(file.before)},
          {"new_mode", mode(file.after)},
          {"binary", count.binary},
          {"added", count.added},
          {"removed", count.removed}};
}

Result<int> diff_workspace(const WorkspaceCommand& command, const Context& context) {
  const workspace::Workspace kept = TRY(open_workspace(command, context));
  TRY(settle_if_idle(kept));
  Comparison sides = TRY(with_way_back(kept, choose_comparison(command, kept)));
  const project::Repositories repositories(sides.before.listing, sides.after.listing);
  sides.before.listing = TRY(project::by_meaning(sides.before, repositories));
  sides.after.listing = TRY(project::by_meaning(sides.after, repositories));

  const project::Paths paths =
      TRY(project::project_paths(sides.paths, sides.base ? sides.base->record.location.folder : "/"));
  project::Paths in_git;
  for (const std::string& path : paths) {
    if (!path.empty() && !sides.before.listing.contains(path) && !sides.after.listing.contains(path)) {
      return fail(strf("{} is neither a snapshot nor a path in the workspace {}", path, kept.name()),
                  "see: sandboxctl workspace show " + kept.name());
    }
    if (project::is_under_dot_git(path)) in_git.insert(path);
  }
  const auto is_unwanted = [&](const project::Change& change) {
    return !paths.empty() && !project::is_covered(change.path, paths);
  };
  std::vector<project::Change> changes = project::changes_between(sides.before.listing, sides.after.listing);
  std::erase_if(changes, is_unwanted);
  // No patch may touch .git, so what is there is shown only on request, and its refs are told of apart.
  std::vector<project::Change> refs;
  std::erase_if(changes, [&](const project::Change& change) {
    if (!project::is_under_dot_git(change.path) || project::is_covered(change.path, in_git)) return false;
    if (const auto place = repositories.find(change.path); place && place->role == project::GitRole::kRef)
      refs.push_back(change);
    return true;
  });

  std::vector<project::Held> held;
  if (sides.base) {
    if (const auto review = project::Review::open(kept, sides.to, *sides.base, context.caller)) {
      std::vector<project::Change> all = (*review)->changes;
      std::erase_if(all, is_unwanted);
      held = (*review)->held_among(all, {});
    } else {
      note("cannot tell what an apply would hold back: " + review.error().message);
    }
  }

  const auto files = TRY(project::file_changes(changes, sides.before, sides.after, !command.has("--no-renames")));
  std::vector<project::FileCount> counts;
  if (command.json() || command.has("--stat")) {
    counts.reserve(files.size());
    for (const auto& file : files)
      counts.push_back(TRY(project::count_lines(file, sides.before, sides.after, command.has("--text"))));
  }
  if (command.json()) {
    boost::json::array listed;
    for (size_t i = 0; i < files.size(); ++i) listed.emplace_back(file_change_json(files[i], counts[i]));
    return print_answer(
        command,
        boost::json::object{{"workspace", kept.name()},
                            {"project", policy::text_or_null(sides.base ? sides.base->record.location.folder : "")},
                            {"from", policy::text_or_null(sides.from ? sides.from->str() : "")},
                            {"to", sides.to.id.str()},
                            {"files", std::move(listed)},
                            {"git", changes_json(refs)},
                            {"held", held_json(held)}},
        "");
  }
  if (command.has("--stat")) {
    TRY(print(project::stat_table(files, counts)));
  } else if (command.has("--name-status") || command.has("--name-only")) {
    for (const auto& file : files)
      TRY(print(command.has("--name-only") ? project::quoted_path(file.path) + "\n" : project::name_status(file)));
  } else {
    TRY(with_way_back(kept, print_patches(command, context, sides, files)));
  }
  for (const project::Change& ref : refs) note("git: " + describe_change(ref));
  note_held(held, kept);
  return 0;
}

}  // namespace

WorkspaceVerb workspace_diff_verb() {
  using Parameter = WorkspaceVerb::Parameter;
  return {"diff",
          "Show the changes to the project as git would, or those between two snapshots",
          {kWorkspaceName,
           {"WHAT", Parameter::kMany, "[SNAPSHOT [SNAPSHOT]] [PATH...]. By default the pending save, or else the head"},
           {"--stat", Parameter::kFlag, "Count the changed lines of each file"},
           {"--name-status", Parameter::kFlag, "List the files, each with its kind of change"},
           {"--name-only", Parameter::kFlag, "List the files"},
           {"--binary", Parameter::kFlag, "Include binary files' contents, for git apply"},
           {"--text", Parameter::kFlag, "Show the lines of files that look binary"},
           {"--no-renames", Parameter::kFlag, "Show a rename as a removal and an addition"},
           {"--unified", Parameter::kOptional, "Lines of context; 3 by default", "N"},
           {"--home", Parameter::kFlag, "Compare what is kept of HOME instead"}},
          diff_workspace};
}

}  // namespace sandboxctl::cli
