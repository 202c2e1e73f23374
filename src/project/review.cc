#include "project/review.h"

#include <climits>

#include "base/path.h"
#include "project/folded.h"
#include "project/git_state.h"
#include "project/stored.h"

namespace sandboxctl::project {

Result<std::unique_ptr<const Review>> Review::open(const workspace::Workspace& kept,
                                                   const workspace::Snapshot& snapshot, const Base& base,
                                                   const Environment& caller) {
  auto review = std::make_unique<Review>();
  review->record = base.record;
  review->denied_ = Globs(base.record.denied);
  review->around_ = Surroundings::of(base.record.location.folder, caller);
  review->project = TRY(HostProject::open(base.record.location));
  review->host = TRY(review->project.survey());
  const workspace::Reader reader = TRY(workspace::Reader::open(kept));
  review->sandbox = TRY(side_of(reader, snapshot.trees.workspace));
  review->base = TRY(side_of(reader, base.tree));

  const Repositories& repositories = review->repositories.emplace(review->host.listing, review->sandbox.listing);
  review->sandbox.listing = TRY(by_meaning(review->sandbox, repositories));
  review->base.listing = TRY(by_meaning(review->base, repositories));
  review->planted_.emplace(review->host, review->sandbox, repositories, review->around_);
  review->changes = changes_between(review->base.listing, review->sandbox.listing);
  std::erase_if(review->changes, [&](const Change& change) {
    const auto place = repositories.find(change.path);
    return place && place->role == GitRole::kTransient;
  });
  // Whatever configuration lies in a folder counts from the moment that the folder is a repository.
  for (const std::string& folder : repositories.folders()) {
    if (!is_repository_in(review->host.listing, folder)) {
      review->unsettled_[folder] = "a new git repository";
    } else if (is_repository_in(review->base.listing, folder) && !is_repository_in(review->sandbox.listing, folder)) {
      review->unsettled_[folder] = "the removal of a git repository";
    }
    const std::string index = join_path(folder, "index");
    const auto now = item_at(review->sandbox.listing, index);
    if (!now || alike(now, item_at(review->base.listing, index))) continue;
    const auto is_held = [&](const Change& change) {
      return review->why_never(change) || review->planted_->why(change);
    };
    review->staged_[folder] = TRY(held_in_index(folder, {review->host, review->base, review->sandbox}, is_held));
  }
  return review;
}

std::optional<std::string> Review::why_never(const Change& change) const {
  const std::string plain = folded(change.path);
  for (const std::string& file : record.own_files) {
    const std::string own = folded(file);
    if (is_within(plain, own) || (is_within(own, plain) && !change.is_of_folders())) {
      return "the policy, or a file that it depends on";
    }
  }
  if (change.path.size() >= PATH_MAX) return "too long a path";
  if (denied_.enter_path(change.path).matched()) return "denied by the policy";
  if (project.is_made_up(change.path)) return "not the same file as on the host, where the repository lies elsewhere";
  return std::nullopt;
}

// The refs, HEAD and the index stay together, so that the host's repository still makes sense.
std::optional<Held> Review::hold_commits(const InRepository& place, const Paths& named) const {
  const auto staged = staged_.find(place.repository);
  const std::string index = join_path(place.repository, "index");
  if (staged == staged_.end() || place.role == GitRole::kObject || named.contains(index)) return std::nullopt;
  for (const Staged& file : staged->second) {
    if (file.path.empty()) return Held{index, "and the commits, since what it stages cannot be read"};
    if (file.is_as_file && named.contains(file.path)) continue;
    return Held{index,
                strf("and the commits, since it stages {}{}", file.is_as_file ? "" : "another version of ", file.path)};
  }
  return std::nullopt;
}

std::optional<Held> Review::hold(const Change& change, const Paths& named) const {
  if (auto reason = why_never(change)) return Held{change.path, std::move(*reason), false};
  if (named.contains(change.path)) return std::nullopt;
  const auto place = repositories->find(change.path);
  const auto unsettled = unsettled_.find(place ? place->repository : change.path);
  // Removing a folder is harmless, since only an empty one goes.
  if (unsettled == unsettled_.end() && !change.after && change.before->is_folder()) return std::nullopt;
  if (auto reason = planted_->why(change)) return Held{change.path, std::move(*reason)};
  auto commits = place ? hold_commits(*place, named) : std::nullopt;
  if (unsettled == unsettled_.end()) return commits;
  const std::string head = join_path(unsettled->first, "HEAD");
  if (named.contains(unsettled->first) || named.contains(head)) return commits;
  return Held{unsettled->first.empty() ? head : unsettled->first, unsettled->second};
}

std::vector<Held> Review::held_among(const std::vector<Change>& some, const Paths& named) const {
  std::vector<Held> all;
  Paths told;
  for (const Change& change : some) {
    if (change.is_of_folders()) continue;
    auto held = hold(change, named);
    if (held && told.insert(held->path).second) all.push_back(std::move(*held));
  }
  return all;
}

}  // namespace sandboxctl::project
