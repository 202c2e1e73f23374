#include "project/merge.h"

#include <algorithm>
#include <ranges>

#include "project/git_state.h"

namespace sandboxctl::project {
namespace {

enum class Fate { kTake, kHave, kPass, kConflict };

Fate fate_of(const Change& change, const std::optional<Item>& has, std::optional<GitRole> role,
             const MergeOptions& options) {
  if (alike(has, change.after)) return Fate::kHave;
  if (role == GitRole::kObject && has && (change.after || !options.remove_objects)) return Fate::kHave;
  if (alike(has, change.before) || options.overwrite.contains(change.path)) return Fate::kTake;
  if (role == GitRole::kObject) return has ? Fate::kHave : Fate::kTake;
  if (change.before && change.before->is_folder() && !change.after) return Fate::kHave;
  return role == GitRole::kNote || role == GitRole::kTransient ? Fate::kPass : Fate::kConflict;
}

/// Fits steps into the target's folders.
class Fitting {
 public:
  Fitting(const Listing& target, const std::vector<Change>& steps) : target_(target) {
    for (const Change& step : steps) after_.emplace(step.path, step.after);
    for (const Change& step : steps | std::views::reverse) {
      if (step.before && step.before->is_folder()) clear_folder(step);
    }
    for (const Change& step : steps) {
      if (step.after && !blocked.contains(step.path)) make_folders_for(step.path);
    }
  }

  std::vector<Change> steps() const {
    std::vector<Change> all;
    all.reserve(after_.size());
    for (const auto& [path, after] : after_) all.push_back({path, item_at(target_, path), after});
    return all;
  }

  Paths blocked;

 private:
  std::optional<Item> will_be(std::string_view path) const {
    const auto found = after_.find(path);
    return found == after_.end() ? item_at(target_, path) : found->second;
  }

  void clear_folder(const Change& step) {
    const std::vector<std::string> below = paths_below(target_, step.path);
    const bool is_needed = std::ranges::any_of(below, [&](const std::string& path) {
      const auto item = will_be(path);
      return item && (!step.after || !item->is_folder());
    });
    if (!is_needed) {
      for (const std::string& path : below) after_[path] = std::nullopt;
      return;
    }
    after_.erase(step.path);
    if (step.after) blocked.insert(step.path);
  }

  void make_folders_for(const std::string& path) {
    std::vector<std::string_view> missing;
    for (std::string_view folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
      const auto item = will_be(folder);
      if (item && item->is_folder()) break;
      if (item) {
        after_.erase(path);
        blocked.insert(path);
        return;
      }
      missing.push_back(folder);
    }
    for (const std::string_view folder : missing) {
      if (const auto has = item_at(target_, folder); has && has->is_folder()) {
        after_.erase(std::string(folder));
      } else {
        after_[std::string(folder)] = Item{.mode = S_IFDIR | 0777};
      }
    }
  }

  const Listing& target_;
  std::map<std::string, std::optional<Item>, std::less<>> after_;
};

}  // namespace

Result<Merge> merge(const std::vector<Change>& changes, const Side& target, const Listing& meaning,
                    const Repositories& repositories, const MergeOptions& options) {
  std::vector<Fate> fates;
  fates.reserve(changes.size());
  Paths torn;  // Repositories whose HEAD or index is in conflict: one without the other would make no sense.
  for (const Change& change : changes) {
    const auto place = repositories.find(change.path);
    const auto role = place ? std::optional(place->role) : std::nullopt;
    fates.push_back(fate_of(change, item_at(meaning, change.path), role, options));
    if (fates.back() == Fate::kConflict && role == GitRole::kCheckout) torn.emplace(place->repository);
  }
  Merge result;
  for (size_t i = 0; i < changes.size(); ++i) {
    if (fates[i] != Fate::kTake) continue;
    const auto place = repositories.find(changes[i].path);
    if (place && place->role == GitRole::kCheckout && torn.contains(place->repository)) {
      fates[i] = Fate::kConflict;
    } else {
      result.taken.push_back({changes[i].path, item_at(meaning, changes[i].path), changes[i].after});
    }
  }

  const Fitting fitting(target.listing, TRY(as_file_changes(result.taken, target, repositories)));
  result.steps = fitting.steps();
  std::erase_if(result.taken, [&](const Change& change) { return fitting.blocked.contains(change.path); });
  for (size_t i = 0; i < changes.size(); ++i) {
    const bool conflicts = fates[i] == Fate::kConflict || fitting.blocked.contains(changes[i].path);
    (conflicts ? result.conflicts : fates[i] == Fate::kPass ? result.passed : result.settled).push_back(changes[i]);
  }
  return result;
}

}  // namespace sandboxctl::project
