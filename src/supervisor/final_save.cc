#include "supervisor/final_save.h"

#include <algorithm>

#include "audit/attributes.h"
#include "base/text.h"
#include "supervisor/pending_save.h"
#include "supervisor/unsaved.h"

namespace sandboxctl::supervisor {
namespace {

std::string changes_in(const workspace::SaveReport& report) {
  return strf("{} added, {} modified, {} removed", report.added.count, report.modified.count, report.removed.count);
}

void note_omissions(const workspace::SaveReport& report, std::vector<std::string>& notes) {
  for (const auto& [tally, what] : std::initializer_list<std::pair<const workspace::Tally&, std::string_view>>{
           {report.left_out, "not saved, since persistence.save leaves them out"},
           {report.discarded, "not saved, since they are discarded or denied"},
           {report.special, "not saved, since they are sockets, FIFOs or devices"},
           {report.over_limit, "not saved, since they are too deep, too large or too many"},
           {report.unreadable, "not saved, since they could not be read"},
           {report.setuid, "saved without setuid and setgid bits"},
       }) {
    if (tally.count > 0) notes.push_back(strf("{}: {}", what, count_and_name(tally)));
  }
}

struct SaveVerdict {
  std::string_view verdict;
  std::string_view reason;
  std::string rule;
  bool asks_approval = false;
};

SaveVerdict verdict_on(const policy::Policy& policy, bool changes_something) {
  const policy::Approvals& approvals = policy.approvals;
  if (!changes_something || !approvals.persistent_write) {
    return {"allow", "allowed_by_policy", policy.persistence.persistent.value_or("command line")};
  }
  if (!approvals.save_needs_approver()) {
    return {"allow", "approved", *approvals.persistent_write, true};
  }
  return {"ask", to_string(decide::Reason::kApprovalRequired), *approvals.persistent_write, true};
}

Result<> record_save(audit::Writer& log, const FinalSave& save, const SaveVerdict& said) {
  namespace attr = audit::attr;
  const bool allowed = said.verdict == "allow";
  const std::array<std::string_view, 1> fields{save.kept.name()};
  return log.write(audit::Event::kDecision, allowed ? audit::Severity::kInfo : audit::Severity::kWarning,
                   log.new_span(),
                   {{attr::kAction, to_string(audit::Action::kWorkspaceSave)},
                    {attr::kVerdict, said.verdict},
                    {attr::kReason, said.reason},
                    {attr::kRule, said.rule},
                    {attr::kWorkspace, save.kept.name()},
                    {attr::kLabels, save.labels},
                    {attr::kApprovalId, said.verdict == "ask" ? pending_save_id(save.plan.run) : ""},
                    {attr::kApprovalKinds, said.asks_approval ? to_string(policy::ApprovalKind::kPersistentWrite) : ""},
                    {attr::kApprover, said.asks_approval && allowed ? "--approve" : ""},
                    {attr::kRequestHash, log.request_hash(audit::Action::kWorkspaceSave, fields)}});
}

/// Gives the snapshot that now stands for the run's files, if there is one.
Result<std::optional<audit::Digest>> commit_save(const FinalSave& save, const workspace::Saved& saved, bool pending) {
  const workspace::Workspace& kept = save.kept;
  workspace::Update update{.drop = {unsaved_ref(save.plan.run)}};
  if (!pending || save.plan.in_place) update.add_labels = {save.labels.begin(), save.labels.end()};
  if (saved.report.changed()) {
    workspace::Draft draft = TRY(draft_after(kept, save.head, saved.trees, save.plan.run, save.labels));
    if (pending) {
      describe_for_approver(draft, save.policy.sandbox.name, *save.policy.approvals.persistent_write,
                            changes_in(saved.report));
    }
    return TRY(kept.commit(draft, pending ? workspace::kPending : workspace::kHead, std::move(update))).id;
  }
  const workspace::State state = TRY(kept.state());
  if (state.ref(update.drop[0]) || !std::ranges::includes(state.labels, update.add_labels)) TRY(kept.update(update));
  return state.ref(workspace::kHead);
}

}  // namespace

Result<Save> save_on_record(const FinalSave& save, audit::Writer& log, std::vector<std::string>& notes) {
  namespace attr = audit::attr;
  if (const auto& refusal = save.refusal) {
    TRY(record_save(log, save, {"deny", to_string(refusal->reason), refusal->rule}));
    workspace::Update update{.drop = {unsaved_ref(save.plan.run)}};
    if (save.plan.in_place) update.add_labels = {save.labels.begin(), save.labels.end()};
    TRY(save.kept.update(update));
    return Save::kRefused;
  }
  // This only stores data. Nothing refers to it until the decision is on record.
  const auto saved = save_folders(save.kept, save.head, save.plan, save.folders, save.options);
  const SaveVerdict said = verdict_on(save.policy, saved && saved->report.changed());
  const bool pending = said.verdict == "ask";
  const audit::SpanId span = log.new_span();
  TRY(record_save(log, save, said));
  const auto snapshot = saved ? commit_save(save, *saved, pending) : Failure(saved.error());

  const workspace::SaveReport report = saved ? saved->report : workspace::SaveReport();
  log.queue(audit::Event::kEffect, snapshot ? audit::Severity::kInfo : audit::Severity::kWarning, span,
            {{attr::kAction, to_string(audit::Action::kWorkspaceSave)},
             {attr::kSnapshot, snapshot && *snapshot ? (*snapshot)->str() : ""},
             {attr::kFilesChanged, report.added.count + report.modified.count + report.removed.count},
             {attr::kFilesLeftOut, report.left_out.count + report.discarded.count + report.special.count +
                                       report.over_limit.count + report.unreadable.count},
             {attr::kErrorType, snapshot ? "" : "save_failed"},
             {attr::kErrorMessage, snapshot ? "" : snapshot.error().message}});
  if (!snapshot) return Failure(snapshot.error());

  note_omissions(report, notes);
  if (!report.changed()) return Save::kUnchanged;
  const std::string& name = save.kept.name();
  if (!pending) {
    notes.push_back(
        strf("saved the workspace {} as {}: {}", name, workspace::short_id(**snapshot), changes_in(report)));
    return Save::kSaved;
  }
  notes.push_back(strf("the save of the workspace {} is pending (persistent_write): {}", name, changes_in(report)));
  const std::string commands = how_to_answer(save.kept, save.plan.run);
  for (const std::string_view line : split(commands, '\n')) notes.push_back(strf("  {}", line));
  return Save::kPending;
}

}  // namespace sandboxctl::supervisor
