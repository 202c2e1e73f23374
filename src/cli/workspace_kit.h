#pragma once

/// What the `workspace` commands share.

#include <boost/json/value.hpp>

#include "cli/progress.h"
#include "cli/texts.h"
#include "cli/workspace.h"
#include "workspace/verify.h"

namespace sandboxctl::cli {

inline constexpr WorkspaceVerb::Parameter kWorkspaceName{"NAME", WorkspaceVerb::Parameter::kRequired,
                                                         "The workspace, or its project's folder, such as ."};
inline constexpr WorkspaceVerb::Parameter kSnapshotName{
    "SNAPSHOT", WorkspaceVerb::Parameter::kOptional, "An id as `show` prints it, or `pending`. By default, the head"};

/// The store of --tenant.
Result<workspace::Store> open_store(const WorkspaceCommand& command, const Context& context);

/// The workspace NAME. Without --tenant it is the default tenant's, or else that of the only tenant that has one. A
/// NAME such as `.` or `../shop` is a project's folder, and means the only workspace that is a copy of it.
Result<workspace::Workspace> open_workspace(const WorkspaceCommand& command, const Context& context);

/// The store of --tenant, or without it those of all tenants.
Result<std::vector<workspace::Store>> open_stores(const WorkspaceCommand& command, const Context& context);

/// The snapshot SNAPSHOT, or the head.
Result<workspace::Snapshot> chosen_snapshot(const WorkspaceCommand& command, const workspace::Workspace& workspace);

/// The result, but that damage comes with the way back to the last good snapshot.
template <typename T>
Result<T> with_way_back(const workspace::Workspace& place, Result<T> result) {
  if (result) return result;
  return Failure(workspace::offer_last_good(place, std::move(result).error()));
}

/// Prints `json` on one line with --json, and else `text`, each line made printable. Gives the status 0.
Result<int> print_answer(const WorkspaceCommand& command, const boost::json::value& json, std::string_view text);

boost::json::object snapshot_json(const workspace::Snapshot& snapshot);
boost::json::array labels_json(const workspace::Labels& labels);

std::string labels_text(const workspace::Labels& labels);

}  // namespace sandboxctl::cli
