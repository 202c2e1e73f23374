#pragma once

/// A snapshot's changes to its project, set against the project as it is now.

#include <memory>

#include "base/glob.h"
#include "project/base.h"
#include "project/planted.h"
#include "project/staged.h"

namespace sandboxctl::project {

/// A change that is not written back.
struct Held {
  std::string path;  ///< What to name. For a repository that is new or gone, its folder.
  std::string reason;
  bool can_be_named = true;
};

class Review {
 public:
  static Result<std::unique_ptr<const Review>> open(const workspace::Workspace& kept,
                                                    const workspace::Snapshot& snapshot, const Base& base,
                                                    const Environment& caller);

  /// Why the change stays out although the paths `named` were named, if it does.
  std::optional<Held> hold(const Change& change, const Paths& named) const;

  /// Each that has to be told of, once: a folder is made or not with what is in it.
  std::vector<Held> held_among(const std::vector<Change>& some, const Paths& named) const;

  Record record;
  HostProject project;
  Side host;
  Side sandbox;  ///< Its listing is by meaning.
  Side base;     ///< Likewise.
  std::optional<Repositories> repositories;
  std::vector<Change> changes;  ///< From `base` to `sandbox`, less git's locks and caches.

 private:
  std::optional<std::string> why_never(const Change& change) const;
  std::optional<Held> hold_commits(const InRepository& place, const Paths& named) const;

  Globs denied_;
  Surroundings around_;
  std::optional<Planted> planted_;
  std::map<std::string, const char*, std::less<>> unsettled_;       // Repositories that are new or gone.
  std::map<std::string, std::vector<Staged>, std::less<>> staged_;  // By repository.
};

}  // namespace sandboxctl::project
