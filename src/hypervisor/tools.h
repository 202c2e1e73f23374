#pragma once

/// The host's programs that a microVM needs. Running them keeps their libraries out of every sandbox's start.

#include <optional>

#include "base/environment.h"
#include "base/process.h"

namespace sandboxctl::hypervisor {

/// The file that `name` means in the absolute folders of `search_path`, with no link in its path.
std::optional<std::string> find_program(std::string_view name, std::string_view search_path);

struct Tool {
  std::vector<std::string> command;  ///< Its first word is looked for in the system's folders only.
  std::string_view package;          ///< That has it.
  int input = -1;
  std::string directory;
  std::vector<std::string> environment;
};

/// Runs it, and gives its output. If it fails, the error quotes what it said.
Result<std::string> run_tool(const Tool& tool);

/// `bytes` without their compression, or as they are if they have none that is known.
Result<std::string> decompress(std::string_view bytes);

}  // namespace sandboxctl::hypervisor
