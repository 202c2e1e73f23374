#pragma once

#include "policy/policy.h"
#include "tiers/tier.h"
#include "workspace/save.h"

namespace sandboxctl::supervisor {

/// Patterns, relative to one of a snapshot's two roots.
struct KeptPaths {
  std::optional<std::vector<std::string>> keep;  ///< Absent: everything.
  std::vector<std::string> discard;
  std::vector<std::string> mounted;    ///< Where a grant covers whatever was saved there.
  std::vector<std::string> generated;  ///< Written afresh for each run. Placeholders are among them.

  workspace::Selection for_restore() const;
  workspace::Selection for_save() const;
};

/// What one run keeps. It is also all that a later process needs to save the run's work in its place.
struct SavePlan {
  std::string run;
  KeptPaths workspace;
  KeptPaths home;
  /// Every label that the run holds or could acquire. Where it is not known which it did, its files carry them all.
  std::vector<std::string> possible_labels;
  bool on_disk = false;   ///< The workspace is the plain folder, and not a tmpfs.
  bool in_place = false;  ///< The run's files stay whatever becomes of its save, and so must its labels.
};

/// Today's save list and denials, in terms of the two roots.
SavePlan plan_save(const policy::Policy& policy, const tiers::Spec& spec, std::string run);

/// A run's own folders. Without `home`, what was saved of HOME before stays as it is.
struct KeptFolders {
  Fd workspace;
  Fd home;
};

/// Stores what `plan` keeps of the folders. `options` gives all but the folders and their selections.
Result<workspace::Saved> save_folders(const workspace::Workspace& kept, const std::optional<workspace::Snapshot>& head,
                                      const SavePlan& plan, const KeptFolders& folders, workspace::SaveOptions options);

/// The snapshot that follows `head`. It has the same facts and blobs, such as a project's base.
Result<workspace::Draft> draft_after(const workspace::Workspace& kept, const std::optional<workspace::Snapshot>& head,
                                     const workspace::Trees& trees, const std::string& run,
                                     std::span<const std::string> labels);

/// How a command names the workspace: "NAME", or "NAME --tenant TENANT".
std::string as_typed(const workspace::Workspace& kept);

/// "5 files (a, b, c, ...)".
std::string count_and_name(const workspace::Tally& tally);

}  // namespace sandboxctl::supervisor
