#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace sandboxctl::guest {

/// If the arguments name one of init's modes for a microVM (protocol.h), runs it and gives its exit status.
std::optional<int> run_mode(const std::vector<std::string_view>& arguments);

}  // namespace sandboxctl::guest
