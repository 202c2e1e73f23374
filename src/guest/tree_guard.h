#pragma once

#include <map>
#include <set>

#include "base/glob.h"

namespace sandboxctl::guest {

/// A part of a tree that is more or less writable than what is around it.
struct Region {
  std::string path;
  bool writable = false;
};

/// What of one of the host's trees a guest may not see or change. Paths and patterns are relative to the tree.
struct TreeRules {
  std::vector<std::string> withheld;  ///< Patterns. What they match never travels.
  bool denies_new = false;            ///< Nor can something new that matches be made.
  std::vector<Region> regions;
  std::vector<std::string> pinned;  ///< Entries that cannot be removed or replaced.
};

/// The host's own judgement of what a guest may change. The guest's mounts say the same, but its kernel may be lying.
class TreeGuard {
 public:
  TreeGuard() = default;
  explicit TreeGuard(const TreeRules& rules);

  /// Protects an entry for which the guest got only a stand-in.
  void withhold(const std::string& path) { withheld_.insert(path); }

  /// Whether the entry's mode and times may change, and whether it may be given another name.
  bool may_change(const std::string& path) const;

  /// Whether the entry may be made, replaced or removed.
  bool may_replace(const std::string& path) const { return may_change(path) && !pinned_.contains(path); }

 private:
  Globs denied_;
  std::set<std::string, std::less<>> withheld_;
  std::map<std::string, bool, std::less<>> regions_;
  std::set<std::string> pinned_;
};

}  // namespace sandboxctl::guest
