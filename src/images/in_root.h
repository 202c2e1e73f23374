#pragma once

#include <string>

#include "base/fd.h"

namespace sandboxctl::images {

/// Where `path` would lead if the folder `root` were "/": a relative path with no link in it, for open_beneath(). What
/// does not exist is kept as it is named. The kernel follows no link on the way, so none can lead outside.
Result<std::string> resolve_in_root(int root, std::string_view path);

}  // namespace sandboxctl::images
