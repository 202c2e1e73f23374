#pragma once

#include <string_view>

#include "base/fd.h"

namespace sandboxctl {

/// A file with no name and on no disk that holds `content`, open at its start.
Result<Fd> file_in_memory(std::string_view content = {});

}  // namespace sandboxctl
