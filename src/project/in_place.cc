#include "project/in_place.h"

#include <algorithm>

#include "project/apply.h"
#include "project/folded.h"

namespace sandboxctl::project {
namespace {

/// A package manager replaces these whole, which one protected file in them would prevent.
bool is_installed_package(const std::string& path) {
  const std::string whole = "/" + path;
  return whole.contains("/node_modules/") || whole.contains("/site-packages/");
}

/// Git makes and removes files in these as it works.
bool must_stay_writable(const std::string& path, const Item& item, const Repositories& repositories) {
  const auto place = repositories.find(path);
  if (!place) return false;
  const bool holds_others = item.is_folder() && (is_within(place->name, "modules") ||
                                                 is_within(place->name, "worktrees") || place->name == "info");
  return holds_others || place->role == GitRole::kOperation || repositories.has(path);
}

}  // namespace

Result<std::unique_ptr<const InPlace>> InPlace::watch(const std::string& folder, std::vector<std::string> own_files,
                                                      const Environment& caller) {
  auto watch = std::make_unique<InPlace>();
  watch->own_files_ = std::move(own_files);
  watch->around_ = Surroundings::of(folder, caller);
  watch->project_ = TRY(HostProject::open({folder}));
  watch->before_ = TRY(watch->project_.survey());
  const Side& side = watch->before_;
  const Repositories repositories(side.listing, {});
  const Planted planted(side, side, repositories, watch->around_);

  Paths covered;
  for (const auto& [path, item] : side.listing) {
    if (!(item.is_file() || item.is_folder() || item.is_link()) || is_covered(path, covered)) continue;
    if (is_installed_package(path) || must_stay_writable(path, item, repositories)) continue;
    if (planted.why(path)) covered.insert(path);
  }
  // The top repository's come first, and then what is nearest the top.
  std::vector<std::string> chosen(covered.begin(), covered.end());
  std::ranges::stable_sort(chosen, {}, [](const std::string& path) {
    return is_within(path, ".git") ? 0 : std::ranges::count(path, '/') + 1;
  });
  chosen.resize(std::min(chosen.size(), kMaxProtected));
  for (std::string& path : chosen)
    (side.listing.at(path).is_link() ? watch->pinned : watch->read_only).push_back(std::move(path));
  return watch;
}

Result<std::vector<Held>> InPlace::planted_since() const {
  const Side now = TRY(project_.survey());
  const Repositories repositories(before_.listing, now.listing);
  const Planted planted(before_, now, repositories, around_);
  Paths own;
  for (const std::string& path : own_files_) own.insert(folded(path));

  std::vector<Held> found;
  for (const std::string& folder : repositories.folders()) {
    if (!is_repository_in(before_.listing, folder) && is_repository_in(now.listing, folder)) {
      found.push_back({folder.empty() ? "." : folder, "a new git repository"});
    }
  }
  for (const Change& change : changes_between(before_.listing, now.listing)) {
    if (change.is_of_folders()) continue;
    if (is_covered(folded(change.path), own)) {
      found.push_back({change.path, "the policy, or a file that it depends on"});
    } else if (auto reason = planted.why(change)) {
      found.push_back({change.path, (change.after ? "" : "removed: ") + std::move(*reason)});
    }
  }
  // A folder can be closed to its owner, and opened again by whatever runs next.
  for (const auto& [path, item] : now.listing) {
    const auto was = item_at(before_.listing, path);
    if (item.is_folder() && (item.mode & 0500) != 0500 && (!was || was->mode != item.mode)) {
      found.push_back({path, "a folder that was closed, and could hide anything"});
    }
    if (item.is_folder() && !was && static_cast<size_t>(std::ranges::count(path, '/')) > workspace::kMaxDepth) {
      found.push_back({path, "a folder that lies too deep to search"});
    }
  }
  return found;
}

}  // namespace sandboxctl::project
