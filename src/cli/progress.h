#pragma once

#include <string>

#include "workspace/entry.h"

namespace sandboxctl::cli {

/// Shows "DOING: N files, N MiB" on standard error, if that is a terminal and the work takes a while. The line is
/// erased when the last copy of the result goes.
workspace::Progress terminal_progress(std::string doing);

}  // namespace sandboxctl::cli
