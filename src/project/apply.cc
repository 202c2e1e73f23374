#include "project/apply.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/path.h"
#include "project/git_state.h"
#include "project/journal.h"
#include "project/merge.h"

namespace sandboxctl::project {
namespace {

std::optional<GitRole> role_at(const Repositories& repositories, std::string_view path) {
  const auto place = repositories.find(path);
  return place ? std::optional(place->role) : std::nullopt;
}

Result<bool> host_holds(const HostProject& project, const std::string& path, const Side& side, const Item& item) {
  const Fd file = TRY(project.open(path, O_RDONLY));
  std::string has;
  off_t at = 0;
  const auto compared = side.stream(path, item, [&](std::string_view bytes) -> Result<> {
    has.resize(bytes.size());
    const ssize_t got = TRY(sys(pread(file.get(), has.data(), has.size(), at), "read {}", path));
    at += got;
    return static_cast<size_t>(got) == bytes.size() && has == bytes ? Result<>() : fail_errno(EDOM, "match");
  });
  if (!compared && compared.error().errnum != EDOM) return Failure(compared.error());
  return compared.has_value();
}

/// One set of changes on its way to the host.
struct Writing {
  const HostProject& project;
  const Side& host;
  const Repositories& repositories;
  const Side& before;
  const Side& after;

  /// Gives each of the host's files the name of the content that it turns out to have.
  Result<Listing> identify(const std::vector<Change>& changes) const {
    Listing meaning = TRY(by_meaning(host, repositories));
    for (const Change& change : changes) {
      const auto has = meaning.find(change.path);
      if (has == meaning.end() || !has->second.is_file() || !has->second.text.empty()) continue;
      if (role_at(repositories, change.path) == GitRole::kObject) continue;
      for (const auto& [side, item] : {std::pair{&before, &change.before}, std::pair{&after, &change.after}}) {
        if (!*item || !(*item)->is_file() || (*item)->size != has->second.size) continue;
        if (!TRY(host_holds(project, change.path, *side, **item))) continue;
        has->second.id = (*item)->id;
        break;
      }
    }
    return meaning;
  }

  Result<Merge> plan(const std::vector<Change>& changes, const ApplyRequest& request) const {
    MergeOptions options;
    const Paths overwritten = TRY(project_paths(request.overwrite, project.location().folder));
    for (const Change& change : changes) {
      if (is_covered(change.path, overwritten)) options.overwrite.insert(change.path);
    }
    Merge merged = TRY(merge(changes, host, TRY(identify(changes)), repositories, options));
    // A linked worktree need not have a folder for its own reflog.
    const auto is_homeless = [&](const Change& step) {
      return step.path == ".git/logs/HEAD" && project.location().own_git && !project.open_parent(step.path);
    };
    std::erase_if(merged.steps, is_homeless);
    std::erase_if(merged.taken, is_homeless);
    for (Change& step : merged.steps) {
      TRY(refuse_if_git_runs(step.path));
      keep_permissions(step);
    }
    // Nothing may refer to an object before it is there, nor a pack's index come before the pack.
    std::ranges::stable_sort(merged.steps, {}, [&](const Change& step) {
      const auto role = role_at(repositories, step.path);
      if (role == GitRole::kObject) return step.path.ends_with(".idx") ? 1 : 0;
      return role ? 3 : 2;
    });
    return merged;
  }

  Result<> refuse_if_git_runs(const std::string& path) const {
    const auto place = repositories.find(path);
    if (!place) return {};
    for (const std::string& lock : {path + ".lock", join_path(place->repository, "index.lock")}) {
      if (!host.listing.contains(lock)) continue;
      return fail(strf("git is at work in the project: there is a {}", lock),
                  "wait for it; if none runs, remove that file");
    }
    return {};
  }

  /// As git does: a file keeps its owner and its permissions, but for whether it can be executed.
  static void keep_permissions(Change& step) {
    if (!step.before || !step.after || !step.before->is_file() || !step.after->is_file() || step.after->owner) return;
    uint32_t mode = step.before->mode;
    if (step.after->is_executable() != step.before->is_executable()) {
      mode = step.after->is_executable() ? mode | S_IXUSR | (mode & 0444) >> 2 : mode & ~0111U;
    }
    step.after->mode = mode;
    step.after->owner = step.before->owner;
  }

  ApplyReport report(const Merge& merged, const ApplyRequest& request) const {
    ApplyReport made{.project = project.location().folder, .conflicts = merged.conflicts};
    made.refused = !merged.conflicts.empty() && !request.skip_conflicts;
    for (const Change& change : merged.taken) {
      const auto role = role_at(repositories, change.path);
      if (change.is_of_folders() || role == GitRole::kNote || role == GitRole::kData) continue;
      if (role == GitRole::kObject) {
        ++made.objects;
      } else {
        (role ? made.git : made.files).push_back(change);
      }
    }
    return made;
  }

  Result<> write(const workspace::Workspace& kept, Merge merged, Plan plan) const {
    const Journal journal = TRY(Journal::open(kept));
    if (merged.steps.empty() && !plan.undoes)
      return move_base(kept, std::move(plan.to_base), TRY(journal.needed_bases()));
    plan.location = project.location();
    std::map<std::string, Change> undoable;
    for (Change& change : merged.taken) undoable.emplace(change.path, change);
    for (const Change& step : merged.steps) {
      if (step.is_of_folders()) undoable.emplace(step.path, step);
    }
    for (auto& [path, change] : undoable) {
      if (role_at(repositories, path) == GitRole::kObject && !change.before) {
        plan.staying.push_back(path);
      } else {
        plan.taken.push_back(std::move(change));
      }
    }
    plan.steps = std::move(merged.steps);
    const std::string detail = strf("{} entries of {}", plan.steps.size(), plan.location.folder);
    TRY(kept.update({.event = workspace::Event{plan.undoes ? "undo" : "apply", detail}}));
    return journal.carry_out(plan, project, host, after);
  }
};

/// Against an apply from another workspace. A lock on the folder itself leaves no file. Not every file system has one.
Result<> lock_project(const HostProject& project) {
  if (flock(project.parts()[0].folder.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return {};
  return fail("another apply is writing to " + project.location().folder, "wait for it");
}

Result<> refuse_unfit_names(const Review& review, const Paths& named) {
  for (const std::string& path : named) {
    bool is_changed = false;
    for (const Change& change : review.changes) {
      is_changed = is_changed || is_within(change.path, path);
      if (change.path != path) continue;
      if (const auto held = review.hold(change, named); held && !held->can_be_named) {
        return fail(strf("{} can never be applied: it is {}", path, held->reason),
                    "make that change yourself, if you want it");
      }
    }
    if (!is_changed && !path.empty()) {
      return fail(strf("the workspace has no change at {}", path),
                  "paths start at the project's top, as `workspace diff` shows them");
    }
  }
  return {};
}

/// A ref must not come without its objects, which `git gc` may have removed from the host since the base.
void add_missing_objects(const Review& review, std::vector<Change>& chosen) {
  Paths moving;
  Paths have;
  for (const Change& change : chosen) {
    const auto place = review.repositories->find(change.path);
    if (place && (place->role == GitRole::kRef || place->role == GitRole::kCheckout)) moving.emplace(place->repository);
    if (place && place->role == GitRole::kObject) have.insert(change.path);
  }
  for (const std::string& repository : moving) {
    for (const std::string& path : paths_below(review.sandbox.listing, join_path(repository, "objects"))) {
      if (have.contains(path) || review.host.listing.contains(path)) continue;
      const Change change{path, item_at(review.base.listing, path), item_at(review.sandbox.listing, path)};
      if (role_at(*review.repositories, path) == GitRole::kObject && !review.hold(change, {repository}))
        chosen.push_back(change);
    }
  }
  std::ranges::sort(chosen, {}, &Change::path);
}

}  // namespace

Result<Paths> project_paths(const std::vector<std::string>& typed, const std::string& folder) {
  Paths paths;
  for (const std::string& path : typed) {
    const std::string whole = normal_path(join_path(folder, path));
    const auto inside = path_beneath(whole, folder);
    if (!inside || path.empty()) return fail(strf("'{}' is not in {}", path, folder), "give paths from its top");
    paths.emplace(*inside);
  }
  return paths;
}

bool is_covered(std::string_view path, const Paths& paths) {
  while (!paths.contains(path)) {
    if (path.empty()) return false;
    path = folder_of(path);
  }
  return true;
}

Result<ApplyReport> apply(const workspace::Workspace& kept, const ApplyRequest& request, const Environment& caller) {
  const auto head = TRY(kept.at(workspace::kHead));
  const auto base = head ? TRY(base_of(kept, *head)) : std::nullopt;
  if (!base) {
    return fail(strf("the workspace {} has no project", kept.name()),
                strf("for its files: sandboxctl workspace export {} DIR", kept.name()));
  }
  const auto review = TRY(Review::open(kept, *head, *base, caller));
  TRY(lock_project(review->project));
  const Paths only = TRY(project_paths(request.only, base->record.location.folder));
  Paths named = TRY(project_paths(request.allowed, base->record.location.folder));
  named.insert(only.begin(), only.end());
  TRY(refuse_unfit_names(*review, named));

  std::vector<Change> chosen = review->changes;
  if (!only.empty()) std::erase_if(chosen, [&](const Change& change) { return !is_covered(change.path, named); });
  std::vector<Held> held = review->held_among(chosen, named);
  std::erase_if(chosen, [&](const Change& change) { return review->hold(change, named).has_value(); });
  add_missing_objects(*review, chosen);

  const Writing writing{review->project, review->host, *review->repositories, review->base, review->sandbox};
  Merge merged = TRY(writing.plan(chosen, request));
  ApplyReport report = writing.report(merged, request);
  report.held = std::move(held);
  if (report.refused || request.dry_run) return report;
  Plan plan{.to_base = merged.settled, .base_ref = base->ref};
  plan.to_base.insert(plan.to_base.end(), merged.passed.begin(), merged.passed.end());
  TRY(writing.write(kept, std::move(merged), std::move(plan)));
  return report;
}

Result<ApplyReport> undo(const workspace::Workspace& kept, const ApplyRequest& request) {
  const auto last = TRY(TRY(Journal::open(kept)).last());
  if (!last) return fail(strf("the workspace {} has no apply to undo", kept.name()));
  const HostProject project = TRY(HostProject::open(last->plan.location));
  TRY(lock_project(project));
  const Side host = TRY(project.survey());
  const std::vector<Change> changes = reversed(last->plan.taken);
  Listing former;
  amend(former, changes);
  const Repositories repositories(host.listing, former);

  const Writing writing{project, host, repositories, last->applied, last->former};
  Merge merged = TRY(writing.plan(changes, request));
  ApplyReport report = writing.report(merged, request);
  if (report.refused || request.dry_run) return report;
  Plan plan{.to_base = reversed(last->plan.to_base), .base_ref = last->plan.base_ref, .undoes = last->number};
  TRY(writing.write(kept, std::move(merged), std::move(plan)));
  return report;
}

}  // namespace sandboxctl::project
