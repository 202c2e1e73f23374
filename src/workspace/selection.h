#pragma once

#include "base/glob.h"

namespace sandboxctl::workspace {

/// Which paths of one root count: `keep` less `discard`. Patterns are relative to the root, and what is under a match
/// is matched. The default selects everything.
struct Selection {
  std::optional<Globs> keep;  ///< Absent: everything.
  Globs discard;
  Globs untouched;  ///< Mount points, say: not read, restored or removed. A save keeps the previous snapshot's.

  /// The selection, standing at the entry `name`.
  Selection enter(const std::string& name) const;

  /// Whether this place is selected.
  bool selected() const { return !keep && !discard.matched() && !untouched.matched(); }
  /// Whether this place or something below it may be.
  bool reachable() const { return !discard.matched() && !untouched.matched() && (!keep || !keep->exhausted()); }
  /// The same selection, with a `keep` that matches here dropped. enter() gives such a one.
  Selection settled() const;
};

}  // namespace sandboxctl::workspace
