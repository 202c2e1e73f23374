#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>

#include "workspace/entry.h"

namespace sandboxctl::workspace {

/// The two roots of a snapshot, and their totals. The roots' own modes and times are not kept.
struct Trees {
  Entry workspace;
  Entry home;
  uint64_t files = 0;  ///< Files and symbolic links.
  uint64_t bytes = 0;  ///< Without holes, and hard links once.
};

using Labels = std::set<std::string>;

/// A fact, blob or ref whose name starts so is about this machine (a project's path), and is left out of bundles.
inline constexpr std::string_view kLocalPrefix = "local.";

/// A signed record. It is bound to its tenant and workspace, and is refused anywhere else.
struct Snapshot {
  Digest id;  ///< The SHA-256 of the rest.
  std::string tenant;
  std::string workspace;
  std::optional<Digest> parent;
  std::chrono::nanoseconds time{};  ///< Since the epoch.
  std::string run;
  Labels labels;  ///< Held when it was made. A run must take State::labels, which has later ones too.
  std::map<std::string, std::string> facts;
  std::map<std::string, Content> blobs;  ///< Read with Reader::read().
  Trees trees;
};

/// The first 12 digits, as people see and type it.
std::string short_id(const Digest& id);

/// What Workspace::commit() makes a snapshot of.
struct Draft {
  Trees trees;
  std::optional<Digest> parent;
  std::string run;
  Labels labels;
  std::map<std::string, std::string> facts;  ///< Small: the whole record is at most 1 MiB.
  std::map<std::string, std::string> blobs;  ///< Name and bytes.
};

inline constexpr const char* kHead = "head";
inline constexpr const char* kPending = "pending";
inline constexpr const char* kCheckpoint = "checkpoint";
/// Starts the name of a ref that holds the work of a run that could not save.
inline constexpr std::string_view kUnsavedPrefix = "unsaved-";

/// Whether the ref holds work that waits for an operator: pending or unsaved. It is not thrown away unasked.
inline bool awaits_operator(std::string_view ref) { return ref == kPending || ref.starts_with(kUnsavedPrefix); }

/// Something that an operator did.
struct Event {
  std::string action;  ///< "rollback", "fork", "import", "clear-label", ...
  std::string detail;
  std::string who;                  ///< Filled in by the store.
  std::chrono::nanoseconds time{};  ///< Likewise.
};

/// All that changes about a workspace. It is one signed file, replaced whole.
struct State {
  /// Forks and bundles carry every ref but kCheckpoint and those that await an operator.
  std::map<std::string, Digest> refs;
  std::vector<Digest> snapshots;  ///< Those that have been the head, oldest first.
  Labels labels;
  std::vector<Event> history;

  std::optional<Digest> ref(const std::string& name) const;
};

/// One atomic change of State. The labels of a snapshot that becomes the head are added to the workspace's.
struct Update {
  std::map<std::string, Digest> set;
  std::vector<std::string> drop;  ///< Refs.
  Labels add_labels;
  std::optional<Event> event;
};

}  // namespace sandboxctl::workspace
