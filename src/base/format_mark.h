#pragma once

#include <string_view>

#include "base/result.h"

namespace sandboxctl {

/// For the state directory and the stores in it. Fails unless the file `format` in `folder` holds `format`. If there is
/// none, it is made. The error says "its format", so the caller names the folder.
Result<> check_format_mark(int folder, std::string_view format);

}  // namespace sandboxctl
