#pragma once

/// What `workspace diff`, `apply` and `undo` share.

#include "cli/workspace_kit.h"
#include "project/apply.h"

namespace sandboxctl::cli {

/// Takes back or completes an interrupted apply, unless something is at work on the workspace.
Result<> settle_if_idle(const workspace::Workspace& kept);

/// "M src/a.c", or for a ref "M .git/refs/heads/main (1a2b3c4d5e6f -> 6f5e4d3c2b1a)".
std::string describe_change(const project::Change& change);
boost::json::array changes_json(const std::vector<project::Change>& changes);

boost::json::array held_json(const std::vector<project::Held>& held);
void note_held(const std::vector<project::Held>& held, const workspace::Workspace& kept);

/// Does an apply or an undo with the workspace's lock held, and reports on it. Gives the exit status.
Result<int> write_to_project(const WorkspaceCommand& command, const Context& context, std::string_view verb,
                             const std::function<Result<project::ApplyReport>(const workspace::Workspace&)>& work);

}  // namespace sandboxctl::cli
