#pragma once

/// What the `workspace` commands share.

#include "cli/workspace.h"
#include "workspace/store.h"

namespace sandboxctl::cli {

inline constexpr WorkspaceVerb::Parameter kWorkspaceName{"NAME", WorkspaceVerb::Parameter::kRequired, "The workspace"};

/// The store of --tenant.
Result<workspace::Store> open_store(const WorkspaceCommand& command, const Context& context);

/// The workspace NAME. Without --tenant it is the default tenant's, or else that of the only tenant that has one.
Result<workspace::Workspace> open_workspace(const WorkspaceCommand& command, const Context& context);

/// Shows "DOING: N files, N MiB" on standard error, if that is a terminal and the work takes a while. The line is
/// erased when the last copy of the result goes.
workspace::Progress terminal_progress(std::string doing);

}  // namespace sandboxctl::cli
