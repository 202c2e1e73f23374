#pragma once

/// Finding programs: this one, those installed beside it, and those on a search path.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace sandboxctl {

/// Opens or executes the running program, even if its file has been replaced since.
inline constexpr const char* kOwnProgram = "/proc/self/exe";

/// Where the running program was started from, with no link in the path.
Result<std::string> own_program_path();

/// The folder that holds all of sandboxctl's programs, and the path of one of them. Neither checks that it is there.
Result<std::string> programs_folder();
Result<std::string> sibling_program(std::string_view name);

/// Whether `path` leads to a regular file that this process may execute.
bool is_program(const std::string& path);

/// The folders of a PATH without the relative ones, which could be a project's.
std::vector<std::string> absolute_folders(std::string_view search_path);

/// The first program called `name` in the absolute folders of a PATH. Links are not resolved.
std::optional<std::string> search_program(std::string_view name, std::string_view search_path);

}  // namespace sandboxctl
