#include "supervisor/persistence.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>

#include "audit/attributes.h"
#include "base/path.h"
#include "base/text.h"
#include "channel/traced_path.h"
#include "confine/privileges.h"
#include "policy/load.h"
#include "supervisor/final_save.h"
#include "supervisor/pending_save.h"
#include "supervisor/project.h"
#include "supervisor/unsaved.h"
#include "workspace/verify.h"

namespace sandboxctl::supervisor {
namespace {

void add_labels(std::vector<std::string>& labels, std::span<const std::string> more) {
  for (const std::string& label : more) {
    if (std::ranges::count(labels, label) == 0) labels.push_back(label);
  }
}

bool is_in_memory(const Fd& folder) {
  struct statfs system{};
  return fstatfs(folder.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

/// As much of `text` as can stand in a workspace's name.
std::string name_part(std::string_view text) {
  constexpr size_t kMaxBytes = 48;
  std::string part;
  for (const char c : text.substr(0, kMaxBytes)) part += workspace::check_name(std::string{'x', c}) ? c : '_';
  return part;
}

}  // namespace

Result<std::optional<std::string>> workspace_name_for(const Request& request) {
  const policy::Policy& policy = request.policy;
  if (request.surveys_servers) return std::nullopt;
  if (request.workspace) return request.workspace;
  const auto& project = request.in_place ? request.in_place : request.project;
  if (!project) return policy.persistence.persistent ? std::optional(policy.sandbox.name) : std::nullopt;
  const auto traced = channel::trace_path(*project);
  if (!traced) return fail_within("--project", traced.error(), "name a folder");
  const std::string& path = traced->found.path;
  return strf("{}-{}-{}{}", name_part(policy.sandbox.name), name_part(last_component(path)),
              audit::Sha256().add(policy.sandbox.name + '\0' + path).finish().str().substr(0, 8),
              request.in_place ? "-in-place" : "");
}

void Persistence::tell(std::string_view line) const {
  if (request_.tell) request_.tell(line);
}

workspace::Progress Persistence::progress(std::string doing) const {
  return request_.progress ? request_.progress(std::move(doing)) : workspace::Progress();
}

Result<> Persistence::lock(const std::string& name) {
  const workspace::Store store = TRY(workspace::Store::open(state_, policy_.sandbox.identity.tenant, clock_));
  workspace::Workspace kept = TRY(store.find_or_make(name));
  Fd lock = TRY(lock_workspace(kept, plan_.run));
  if (auto rescued = rescue(kept, {}, progress("storing")); !rescued) {
    return fail_within(strf("cannot store what an earlier run left unsaved in the workspace {}", name),
                       workspace::offer_last_good(kept, rescued.error()), "make room in " + state_.path());
  }
  TRY(refuse_if_pending(kept));
  kept_ = std::move(kept);
  lock_ = std::move(lock);
  return {};
}

Result<> Persistence::claim(const std::string& run) {
  plan_.run = run;
  const auto name = TRY(workspace_name_for(request_));
  if (!name) return {};
  // Files in place need a workspace only for their labels.
  if (request_.in_place && !request_.workspace && policy::conferred_labels(policy_).empty()) {
    const auto known = TRY(workspace::Store::open(state_, policy_.sandbox.identity.tenant, clock_)).find(*name);
    if (!known && known.error().errnum == ENOENT) return {};
  }
  TRY(lock(*name));
  if (const auto state = kept_->state(); state && !unsaved_refs(*state).empty()) {
    tell(
        strf("an earlier run did not get to save its work, and this one starts without it; to take it or drop it: "
             "sandboxctl workspace recover {}",
             as_typed(*kept_)));
  }
  if (policy_.sandbox.workspace.max_bytes) return workspace::remove_working_folders(*kept_);
  plain_ = TRY(prepare_plain_folder(*kept_));
  cache_ = load_stat_cache(*kept_);
  return {};
}

Result<decide::KeptWorkspace> Persistence::admit(tiers::Spec& spec, const FileView& view, const OwnFiles& own,
                                                 std::optional<uint32_t> sandbox_id, audit::RunLog& log) {
  if (plain_) spec.workspace_folder = plain_->tree;
  spec.fills_home = !policy_.persistence.home.empty();
  spec.fill = [this, &view, sandbox_id](channel::OwnFolder which, Fd folder) {
    return fill(which, std::move(folder), view, sandbox_id);
  };
  plan_ = plan_save(policy_, spec, plan_.run);
  plan_.possible_labels = policy::conferred_labels(policy_);
  plan_.in_place = request_.in_place.has_value();
  if (!kept_) return decide::KeptWorkspace();
  spec.meanwhile = [this]() -> Result<> {
    TRY(protect());
    return keeper_ ? start_checkpoints() : Result<>();
  };

  const auto taken =
      take_project_in(*kept_, plan_.workspace.for_save(), view, own, policy_.sandbox.workspace, plan_.run);
  // Damage is for the restore to refuse, on record.
  if (!taken && taken.error().errnum != EBADMSG) return Failure(taken.error());
  admitted_ = TRY(admit_restore(*kept_, plan_, policy_, log, clock_));
  if (!taken) return Failure(workspace::offer_last_good(*kept_, taken.error()));
  for (const std::string& line : *taken) tell(line);
  const std::vector<std::string>& held = admitted_.for_broker.labels;
  add_labels(plan_.possible_labels, held);
  for (const std::string& line : admitted_.notes) tell(line);
  if (!held.empty()) tell(strf("the workspace {} holds the labels: {}", kept_->name(), join(held, ", ")));
  return admitted_.for_broker;
}

Result<> Persistence::restore(const workspace::Entry& root, int folder, workspace::RestoreOptions options) {
  options.progress = progress("restoring");
  const auto report = workspace::restore(*kept_, root, folder, options);
  restore_error_.reset();
  if (!report) {
    restore_error_ = workspace::offer_last_good(*kept_, report.error());
    return fail_within(strf("the workspace {} was not restored", kept_->name()), *restore_error_,
                       plain_ ? "make room in " + state_.path()
                              : "raise sandbox.workspace.max_bytes, or leave files out with persistence.discard");
  }
  withheld_ += report->withheld.count;
  if (report->withheld.count > 0) {
    tell(strf("not restored, under today's policy, but still in the snapshot {}: {}",
              workspace::short_id(admitted_.head->id), count_and_name(report->withheld)));
  }
  return {};
}

Result<> Persistence::fill(channel::OwnFolder which, Fd folder, const FileView& view,
                           std::optional<uint32_t> sandbox_id) {
  const bool is_home = which == channel::OwnFolder::kHome;
  const int fd = folder.get();
  (is_home ? folders_.home : folders_.workspace) = std::move(folder);
  if (!kept_) return {};
  const workspace::Trees trees = admitted_.head ? admitted_.head->trees : workspace::Trees();
  if (is_home) {
    return restore(trees.home, fd, {.selection = plan_.home.for_restore(), .owner = sandbox_id, .keep_others = true});
  }
  TRY(restore(trees.workspace, fd,
              {.selection = plan_.workspace.for_restore(), .owner = sandbox_id, .cache = &cache_}));
  if (!view.project) return {};
  const auto copy = [&]() -> Result<> {
    const auto notes = TRY(copy_unsaved_project(view, plan_.workspace.for_save(), policy_.sandbox.workspace, fd));
    for (const std::string& line : notes) tell(line);
    if (plan_.workspace.keep) copied_until_ = next_file_time();
    return {};
  };
  return sandbox_id ? confine::make_files_as(*sandbox_id, copy) : copy();
}

Result<> Persistence::protect() {
  // Beside a plain folder a blank mark counts as damage, so there it is written whole or not at all, even on a tmpfs.
  const bool dies_with_the_machine =
      !plan_.in_place && !plain_ && is_in_memory(folders_.workspace) && (!folders_.home || is_in_memory(folders_.home));
  TRY(dies_with_the_machine ? mark_unsaved_in_memory(*kept_, plan_) : mark_unsaved(*kept_, plan_));
  is_marked_ = true;
  if (!plain_ || folders_.home) keeper_ = TRY(Keeper::start(state_, *kept_, lock_.get(), plan_.run, folders_));
  return {};
}

Result<> Persistence::guard(tiers::Sandbox& sandbox) {
  if (kept_ && !is_marked_) TRY(protect());
  sandbox_ = &sandbox;
  return keeper_ || sandbox.has_own_copies() ? start_checkpoints() : Result<>();
}

Result<> Persistence::start_checkpoints() {
  if (checkpoints_.has_started()) return {};
  return checkpoints_.start(std::chrono::seconds(policy_.persistence.checkpoint_seconds),
                            std::bind_front(&Persistence::take_checkpoint, this));
}

Result<> Persistence::take_checkpoint(const std::atomic<bool>& stopping) {
  tiers::Sandbox* sandbox = sandbox_;
  if (sandbox == nullptr) return {};  // The launch is not over.
  TRY(sandbox->sync_files());
  const std::lock_guard guard(mutex_);
  if (!keeper_) return {};  // All that is kept is on the disk already.
  if (!pace_.is_due()) return {};
  const auto cancelled = [&] { return stopping.load(); };
  pace_.note_checkpoint(TRY(checkpoint(
      *kept_, plan_, folders_,
      {.workspace = {.cache = &cache_}, .home = {.cache = &home_cache_}, .live = true, .cancelled = cancelled})));
  return {};
}

Result<> Persistence::keep_as(const std::string& name) {
  const std::lock_guard guard(mutex_);
  if (kept_) return {};
  TRY(lock(name));
  admitted_.head = TRY(kept_->at(workspace::kHead));
  return protect();
}

Result<> Persistence::expect(const policy::Policy& next) {
  const std::lock_guard guard(mutex_);
  has_rules_ = has_rules_ || next.rules;
  add_labels(plan_.possible_labels, policy::conferred_labels(next));
  return kept_ ? mark_unsaved(*kept_, plan_) : Result<>();
}

Result<> Persistence::fetch(Outcome& outcome) {
  if (const auto failure = checkpoints_.stop()) outcome.notes.push_back("a checkpoint failed: " + failure->message);
  if (pace_.intervals() > 1) {
    outcome.notes.push_back(
        strf("checkpoints stored the workspace many times over, so they were slowed to one in {}; "
             "`sandboxctl workspace gc` frees that space",
             pace_.intervals()));
  }
  tiers::Sandbox* sandbox = sandbox_;
  return sandbox != nullptr ? sandbox->sync_files() : Result<>();
}

void Persistence::record_restore(audit::Writer& log) const {
  if (admitted_.span == audit::SpanId::kNone) return;
  namespace attr = audit::attr;
  log.queue(audit::Event::kEffect, restore_error_ ? audit::Severity::kWarning : audit::Severity::kInfo, admitted_.span,
            {{attr::kAction, to_string(audit::Action::kWorkspaceRestore)},
             {attr::kFilesLeftOut, withheld_},
             {attr::kErrorType, restore_error_ ? to_string(decide::Reason::kRestoreFailed) : ""},
             {attr::kErrorMessage, restore_error_ ? restore_error_->message : ""}});
}

Result<Save> Persistence::try_save(const decide::Summary* account, audit::Writer& log, Outcome& outcome) {
  if (account == nullptr && has_rules_) return fail("the run did not end in order, so the rules could not be asked");
  const bool knows_labels = account != nullptr && account->labels.size() < decide::Summary::kMaxKinds;
  FinalSave order{*kept_,
                  admitted_.head,
                  plan_,
                  folders_,
                  policy_,
                  {.workspace = {.cache = &cache_, .copied_until = copied_until_}, .progress = progress("saving")},
                  admitted_.for_broker.labels,
                  account != nullptr ? account->save_refusal : std::nullopt};
  add_labels(order.labels, knows_labels ? account->labels : plan_.possible_labels);
  const Save saved = TRY(save_on_record(order, log, outcome.notes));
  if (saved == Save::kRefused) {
    outcome.errors.push_back({strf("the workspace {} was not saved: {}", kept_->name(), order.refusal->message),
                              "see " + order.refusal->rule});
  }
  // The folder can hold more than a snapshot shows, and that must not get past the rules or an approver.
  if (saved == Save::kRefused || policy_.approvals.save_needs_approver()) {
    TRY(workspace::remove_working_folders(*kept_));
  } else if (plain_) {
    store_stat_cache(*kept_, cache_);
  }
  std::ignore = clear_unsaved_mark(*kept_);  // The next run would find nothing to rescue.
  return saved;
}

Error Persistence::leave_for_recovery(const Error& cause) {
  const bool is_full = cause.errnum == ENOSPC || cause.errnum == EDQUOT;
  std::string remedy = "the last snapshot is intact, and this run's work is not lost";
  if (keeper_) {
    std::ignore = shelter(state_, *kept_, folders_);  // Before the tier removes them. The keeper tries again.
    remedy += keeper_outwaits(cause) ? strf(": process {} holds it until it can be stored", keeper_->pid())
                                     : " if one more try can store it";
  }
  remedy += strf("\n{}sandboxctl workspace recover {}",
                 is_full ? strf("make room in {}, and then: ", state_.path()) : "", as_typed(*kept_));
  if (keeper_) keeper_->take_over();
  return {strf("the workspace {} was not saved: {}", kept_->name(), cause.message), std::move(remedy)};
}

void Persistence::save(const Result<>& fetched, const decide::Summary* account, audit::RunLog& log, Outcome& outcome) {
  if (!fetched) {
    outcome.errors.push_back(
        fail_within("what was written since the last checkpoint is lost", fetched.error()).error());
    if (outcome.status == 0) outcome.status = kStatusSaveFailed;
  }
  if (!kept_) return;
  auto writer = log.resume();
  if (writer) record_restore(**writer);
  if (sandbox_ != nullptr) {
    const auto saved = writer ? try_save(account, **writer, outcome) : Failure(writer.error());
    if (!saved) outcome.errors.push_back(leave_for_recovery(saved.error()));
    outcome.save = saved.value_or(Save::kFailed);
    outcome.workspace = kept_->name();
    if (request_.project && outcome.save == Save::kSaved) outcome.notes.push_back(project_exit_note(*kept_));
    const bool is_lost = outcome.save == Save::kFailed || outcome.save == Save::kRefused;
    if (is_lost && outcome.status == 0) outcome.status = kStatusSaveFailed;
  } else if (is_marked_) {
    std::ignore = clear_unsaved_mark(*kept_);  // Nothing has run.
  }
  if (writer) std::ignore = (*writer)->flush();  // A log that cannot be written fails at its end, too.
  if (keeper_) keeper_->dismiss();               // It dies while the log is synced.
  lock_ = Fd();
}

}  // namespace sandboxctl::supervisor
