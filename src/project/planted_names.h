#pragma once

#include <optional>
#include <string_view>

namespace sandboxctl::project {

/// If some tool of the host acts on a file of this name, or on what is in such a folder, without being asked to run the
/// project's code: what the file is. Names count at any depth and in any case.
std::optional<std::string_view> acted_on_by_name(std::string_view path);

/// Whether a folder of this name can hold such a file, so that a link of this name could lead to one.
bool may_lead_to_acted_on(std::string_view path);

}  // namespace sandboxctl::project
