#pragma once

/// A project's base: what the host had when it and the workspace last agreed, file by file. The sandbox's changes are
/// whatever differs from it. Each snapshot names its own, so that a rollback or a refused save cannot make the
/// developer's edits look like the sandbox's.

#include "project/host_project.h"
#include "workspace/store.h"

namespace sandboxctl::project {

/// What the runs of a workspace knew of its project.
struct Record {
  Location location;
  std::vector<std::string> own_files;  ///< The paths in it that any run depended on: policies, rules, lock files.
  std::vector<std::string> denied;     ///< Patterns, from the project's top.

  bool operator==(const Record&) const = default;
};

struct Base {
  std::string ref;  ///< The workspace's ref that keeps it.
  Record record;
  workspace::Entry tree;  ///< Holds only what the policy saves, and each git ref as a file.
};

/// Nothing if the snapshot has no project.
Result<std::optional<Base>> base_of(const workspace::Workspace& kept, const workspace::Snapshot& snapshot);

struct Rebasing {
  const workspace::Snapshot* head;  ///< Null in a new workspace.
  const Record& record;
  const Listing& base;
  std::optional<std::pair<const Listing*, const Listing*>> files;  ///< The head's and their successors, if they change.
  std::string run;
  Paths needed_bases;  ///< Refs to keep although no snapshot names them.
};

/// Makes a new head that rests on the given base, unless the head is just that. Gives the base's ref. Needs the lock.
Result<std::string> rebase(const workspace::Workspace& kept, const Rebasing& wanted);

}  // namespace sandboxctl::project
