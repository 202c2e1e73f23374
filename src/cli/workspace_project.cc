#include "cli/workspace_project.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "cli/output.h"
#include "policy/json_values.h"
#include "project/journal.h"
#include "project/patch.h"
#include "supervisor/pending_save.h"
#include "supervisor/save_plan.h"
#include "supervisor/unsaved.h"

namespace sandboxctl::cli {
namespace {

constexpr size_t kRefDigits = 12;

Result<> settle_journal(const workspace::Workspace& kept) {
  if (const auto said = TRY(TRY(project::Journal::open(kept)).settle())) note(*said);
  return {};
}

char change_letter(const project::Change& change) {
  if (!change.after || change.after->is_folder()) return 'D';
  return change.before && !change.before->is_folder() ? 'M' : 'A';
}

/// What a ref says, or "".
std::string ref_value(const std::optional<project::Item>& item) {
  return item && item->is_file() ? std::string(trim(item->text)) : "";
}

}  // namespace

Result<> settle_if_idle(const workspace::Workspace& kept) {
  if (!TRY(TRY(project::Journal::open(kept)).interrupted())) return {};
  const auto lock = kept.lock({"workspace diff", getpid()});
  if (!lock) return lock.error().errnum == EWOULDBLOCK ? Result<>() : Failure(lock.error());
  return settle_journal(kept);
}

std::string describe_change(const project::Change& change) {
  const std::string line = strf("{} {}", change_letter(change), project::quoted_path(change.path));
  const auto brief = [](const std::string& value) { return from_hex(value) ? value.substr(0, kRefDigits) : value; };
  const std::string from = brief(ref_value(change.before));
  const std::string to = brief(ref_value(change.after));
  if (from.empty() || to.empty()) return from == to ? line : strf("{} ({}{})", line, from, to);
  return strf("{} ({} -> {})", line, from, to);
}

boost::json::array changes_json(const std::vector<project::Change>& changes) {
  return policy::array_of(changes, [](const project::Change& change) {
    boost::json::object object{{"path", policy::json_text(change.path)},
                               {"status", std::string(1, change_letter(change))}};
    if (const std::string from = ref_value(change.before); !from.empty()) object["from"] = policy::json_text(from);
    if (const std::string to = ref_value(change.after); !to.empty()) object["to"] = policy::json_text(to);
    return object;
  });
}

boost::json::array held_json(const std::vector<project::Held>& held) {
  return policy::array_of(held, [](const project::Held& one) {
    return boost::json::object{{"path", policy::json_text(one.path)},
                               {"reason", policy::json_text(one.reason)},
                               {"can_be_named", one.can_be_named}};
  });
}

void note_held(const std::vector<project::Held>& held, const workspace::Workspace& kept) {
  for (const project::Held& one : held) {
    note(strf("{}: {} ({})", one.can_be_named ? "held back" : "never applied", one.path, one.reason));
  }
  if (std::ranges::none_of(held, &project::Held::can_be_named)) return;
  note(
      strf("what is held back could run on the host. Read one with `sandboxctl workspace diff {0} PATH`, and take it "
           "with `sandboxctl workspace apply {0} PATH`",
           supervisor::as_typed(kept)));
}

Result<int> write_to_project(const WorkspaceCommand& command, const Context& context, std::string_view verb,
                             const std::function<Result<project::ApplyReport>(const workspace::Workspace&)>& work) {
  CHECK(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR);  // A limit on file size is an error to recover from.
  const workspace::Workspace kept = TRY(open_workspace(command, context));
  const Fd lock = TRY(supervisor::lock_workspace(kept, strf("workspace {}", verb)));
  TRY(settle_journal(kept));
  TRY(supervisor::refuse_if_pending(kept));
  if (verb == "apply") TRY(supervisor::rescue(kept));
  if (verb == "apply" && !supervisor::unsaved_refs(TRY(kept.state())).empty()) {
    note("a killed run's work is not among these changes; to take it: sandboxctl workspace recover " +
         supervisor::as_typed(kept));
  }
  const project::ApplyReport report = TRY(with_way_back(kept, work(kept)));

  const bool dry_run = command.has("--dry-run");
  const std::vector<project::Change> none;
  const auto& files = report.refused ? none : report.files;
  const auto& git = report.refused ? none : report.git;
  std::string text;
  for (const auto* changes : {&files, &git}) {
    for (const project::Change& change : *changes) text += describe_change(change) + "\n";
  }
  if (!report.refused) {
    text += strf("{} {}{} in {}\n", dry_run ? "would change" : "changed", count_text(files.size() + git.size(), "file"),
                 report.objects == 0 ? "" : strf(", with {},", count_text(report.objects, "new git object")),
                 report.project);
  }
  TRY(print_answer(command,
                   boost::json::object{{"workspace", kept.name()},
                                       {"project", policy::json_text(report.project)},
                                       {"written", !report.refused && !dry_run},
                                       {"files", changes_json(files)},
                                       {"git", changes_json(git)},
                                       {"held", held_json(report.held)},
                                       {"conflicts", changes_json(report.conflicts)}},
                   text));
  if (!command.json()) {
    note_held(report.held, kept);
    for (const project::Change& change : report.conflicts)
      note("changed on the host meanwhile, so not written: " + describe_change(change));
  }
  if (!report.refused) return 0;
  return fail(
      strf("nothing was written, because {} changed on the host meanwhile",
           count_text(report.conflicts.size(), "file")),
      strf("to leave those as they are and {} the rest, add --skip-conflicts; to replace one, add --overwrite PATH",
           verb));
}

}  // namespace sandboxctl::cli
