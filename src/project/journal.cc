#include "project/journal.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ranges>

#include "base/beneath.h"
#include "base/file.h"
#include "base/text.h"
#include "base/wire.h"
#include "project/base.h"
#include "project/git_state.h"
#include "project/placing.h"
#include "project/stored.h"
#include "workspace/copy.h"

namespace sandboxctl::project {
namespace {

constexpr uint64_t kPlanVersion = 1;
constexpr size_t kMaxPlanBytes = size_t{8} << 30;
constexpr size_t kMostSyncedSingly = 64;
constexpr std::string_view kPreparing = "preparing";
constexpr std::string_view kWriting = "writing";
constexpr std::string_view kWritten = "written";
constexpr std::string_view kDone = "done";

std::string entry_name(uint64_t number, std::string_view stage) { return strf("{}.{}", number, stage); }

Result<Plan> read_plan(int entry) {
  const std::string bytes = TRY(read_file(entry, "plan", kMaxPlanBytes));
  std::string_view rest = bytes;
  if (wire::take_number(rest) != kPlanVersion) return fail("a newer sandboxctl made this apply", "use that version");
  auto plan = wire::decode<Plan>(rest);
  return plan ? plan : fail("the journal of an apply is damaged");
}

Result<> keep_copy(const Side& side, const std::string& path, const Item& file, const Fd& copy, bool sync) {
  TRY(file.text.empty() ? side.copy_file(path, file, copy.get()) : write_all(copy.get(), file.text));
  if (sync) TRY(sys(fsync(copy.get()), "sync a copy of it"));
  return {};
}

Result<> prepare(int entry, const Plan& plan, const HostProject& project, const Side& before, const Side& after) {
  const bool singly = plan.steps.size() <= kMostSyncedSingly;
  const auto prepare_step = [&](size_t number, const Change& step) -> Result<> {
    const auto make = [&](bool is_after) {
      return open_at(entry, copy_name(number, is_after), O_WRONLY | O_CREAT | O_EXCL, 0600);
    };
    if (step.after && step.after->is_file()) TRY(keep_copy(after, step.path, *step.after, TRY(make(true)), singly));
    if (!step.before || step.before->is_folder() || step.before->is_link()) return {};
    TRY(keep_copy(before, step.path, *step.before, TRY(make(false)), singly));
    const auto now =
        TRY(look_at(TRY(project.open_parent(step.path)).get(), step.path.substr(step.path.rfind('/') + 1)));
    if (!now || now->id != step.before->id) return fail("it changed on the host just now", "try again");
    return {};
  };
  for (size_t number = 0; number < plan.steps.size(); ++number) {
    const auto prepared = prepare_step(number, plan.steps[number]);
    if (!prepared) return fail_within(plan.steps[number].path, prepared.error());
  }
  if (!singly) TRY(sys(syncfs(entry), "sync the journal"));
  return publish_file(entry, "plan", wire::encode(kPlanVersion) + wire::encode(plan), 0600, IfExists::kReplace);
}

Side side_of_copies(const std::shared_ptr<const Fd>& entry, const std::vector<Change>& steps, bool after) {
  const auto numbers = std::make_shared<std::map<std::string, size_t>>();
  for (const Change& step : steps) numbers->emplace(step.path, numbers->size());
  const auto open = [=](const std::string& path) -> Result<Fd> {
    if (!numbers->contains(path)) return fail("the journal has no copy of " + path);
    return open_at(entry->get(), copy_name(numbers->at(path), after), O_RDONLY);
  };
  Side side;
  side.stream_file = [=](const std::string& path, const Item& /*file*/, const Sink& sink) -> Result<> {
    return stream_from(TRY(open(path)).get(), sink);
  };
  side.copy_file = [=](const std::string& path, const Item& /*file*/, int to) -> Result<> {
    return workspace::copy_file(TRY(open(path)).get(), to);
  };
  return side;
}

/// Ctrl-C and its like wait until the project is whole.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Result<Journal> Journal::open(const workspace::Workspace& kept) {
  const Fd folder = TRY(make_folders_beneath(TRY(kept.own_folder()).get(), "applied"));
  Fd readable = TRY(open_beneath(folder.get(), "", O_RDONLY | O_DIRECTORY));
  return Journal(kept, std::move(readable));
}

Result<Journal::Stages> Journal::stages() const {
  Stages all;
  for (const DirectoryEntry& entry : TRY(list_directory(folder_.get()))) {
    const size_t dot = entry.name.find('.');
    if (const auto number = parse_integer<uint64_t>(entry.name.substr(0, dot)))
      all[*number] = entry.name.substr(dot + 1);
  }
  return all;
}

Result<Fd> Journal::open_entry(uint64_t number, std::string_view stage) const {
  return open_beneath(folder_.get(), entry_name(number, stage), O_RDONLY | O_DIRECTORY);
}

Result<> Journal::move_on(uint64_t number, std::string_view from, std::string_view to) const {
  const int folder = folder_.get();
  TRY(sys(renameat(folder, entry_name(number, from).c_str(), folder, entry_name(number, to).c_str()),
          "write the journal"));
  TRY(sys(fsync(folder), "sync the journal"));
  return {};
}

Result<> Journal::discard(uint64_t number, std::string_view stage) const {
  if (stage != kPreparing) TRY(move_on(number, stage, kPreparing));
  return remove_tree(folder_.get(), entry_name(number, kPreparing));
}

Result<> Journal::complete(uint64_t number, const Plan& plan) const {
  TRY(move_base(kept_, plan.to_base, TRY(needed_bases())));
  Stages all = TRY(stages());
  if (plan.undoes) {
    if (all.contains(*plan.undoes)) TRY(discard(*plan.undoes, all[*plan.undoes]));
    return discard(number, kWritten);
  }
  TRY(move_on(number, kWritten, kDone));
  for (; all.size() > kKeptApplies; all.erase(all.begin())) TRY(discard(all.begin()->first, all.begin()->second));
  return {};
}

Result<bool> Journal::interrupted() const {
  const Stages all = TRY(stages());
  return std::ranges::any_of(all, [](const auto& entry) { return entry.second != kDone; });
}

Result<std::optional<std::string>> Journal::settle() const {
  std::optional<std::string> said;
  for (const auto& [number, stage] : TRY(stages())) {
    if (stage == kPreparing) TRY(discard(number, stage));
    if (stage != kWriting && stage != kWritten) continue;
    const Fd entry = TRY(open_entry(number, stage));
    const Plan plan = TRY(read_plan(entry.get()));
    const char* what = plan.undoes ? "undo" : "apply";
    if (stage == kWritten) {
      TRY(complete(number, plan));
      said = strf("an interrupted {} had written all its changes to {}", what, plan.location.folder);
      continue;
    }
    const HeldSignals held;
    const auto project = HostProject::open(plan.location);
    if (!project && project.error().errnum == ENOENT) {
      TRY(discard(number, stage));
      said = strf("an {} was interrupted, and {} is gone: if it was moved, it may be half written", what,
                  plan.location.folder);
      continue;
    }
    const auto back = project
                          ? take_back(*project, {plan.steps, entry.get()}, {plan.staying.begin(), plan.staying.end()})
                          : Failure(project.error());
    if (!back)
      return fail_within(strf("cannot take back an unfinished {}", what), back.error(), "correct that, and try again");
    TRY(discard(number, stage));
    said = strf("an interrupted {} was taken back: {} is as it was before", what, plan.location.folder);
  }
  return said;
}

Result<> Journal::carry_out(const Plan& plan, const HostProject& project, const Side& before, const Side& after) const {
  const Stages all = TRY(stages());
  const uint64_t number = all.empty() ? 1 : all.rbegin()->first + 1;
  TRY(sys(mkdirat(folder_.get(), entry_name(number, kPreparing).c_str(), 0700), "start the journal"));
  const Fd entry = TRY(open_entry(number, kPreparing));
  auto done = prepare(entry.get(), plan, project, before, after);
  const HeldSignals held;
  if (done) done = move_on(number, kPreparing, kWriting);
  if (done) done = place(project, {plan.steps, entry.get()});
  if (done) done = move_on(number, kWriting, kWritten);
  if (!done) {
    if (const auto settled = settle(); !settled) return fail_within(done.error().message, settled.error());
    return fail_within("nothing was changed", done.error());
  }
  if (done = complete(number, plan); done) return {};
  return fail_within("the project has all the changes, but that is not yet on record", done.error());
}

Result<std::optional<Journal::Applied>> Journal::last() const {
  const Stages all = TRY(stages());
  if (all.empty()) return std::nullopt;
  const auto entry = std::make_shared<const Fd>(TRY(open_entry(all.rbegin()->first, kDone)));
  Plan plan = TRY(read_plan(entry->get()));
  Side former = side_of_copies(entry, plan.steps, false);
  Side applied = side_of_copies(entry, plan.steps, true);
  return Applied{all.rbegin()->first, std::move(plan), std::move(former), std::move(applied)};
}

Result<Paths> Journal::needed_bases() const {
  Paths refs;
  for (const auto& [number, stage] : TRY(stages())) {
    if (stage != kPreparing) refs.insert(TRY(read_plan(TRY(open_entry(number, stage)).get())).base_ref);
  }
  return refs;
}

Result<> move_base(const workspace::Workspace& kept, std::vector<Change> changes, const Paths& needed_bases) {
  const auto head = TRY(kept.at(workspace::kHead));
  const auto base = head ? TRY(base_of(kept, *head)) : std::nullopt;
  if (!base) return {};
  const Side side = TRY(side_of(TRY(workspace::Reader::open(kept)), base->tree));
  Listing listing = TRY(by_meaning(side, Repositories(side.listing, {})));
  std::erase_if(changes, [&](const Change& change) { return !alike(item_at(listing, change.path), change.before); });
  if (changes.empty()) return {};
  amend(listing, changes);
  TRY(rebase(kept, {&*head, base->record, listing, std::nullopt, "", needed_bases}));
  return {};
}

}  // namespace sandboxctl::project
