#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace sandboxctl::mcp_serve {

/// The words that a POSIX shell would make of a line that has only blanks, quotes and backslashes for syntax. Anything
/// else that a shell would act on is an error, so the words never differ from a shell's.
Result<std::vector<std::string>> split_words(std::string_view line);

}  // namespace sandboxctl::mcp_serve
