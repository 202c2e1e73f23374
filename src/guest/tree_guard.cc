#include "guest/tree_guard.h"

#include <algorithm>

namespace sandboxctl::guest {

TreeGuard::TreeGuard(const TreeRules& rules) : pinned_(rules.pinned.begin(), rules.pinned.end()) {
  if (rules.denies_new) denied_ = Globs(rules.withheld);
  for (const auto& [path, writable] : rules.regions) regions_[path] = writable;
}

bool TreeGuard::may_change(const std::string& path) const {
  if (denied_.enter_path(path).matched()) return false;
  bool writable = true;
  for (size_t end = 0;; end = std::min(path.find('/', end + 1), path.size())) {
    const std::string_view above(path.data(), end);
    if (withheld_.contains(above)) return false;
    if (const auto region = regions_.find(above); region != regions_.end()) writable = region->second;
    if (end == path.size()) return writable;
  }
}

}  // namespace sandboxctl::guest
