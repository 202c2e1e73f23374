#pragma once

#include "cli/commands.h"

namespace sandboxctl::cli {

struct GuestPrepareCommand {
  std::vector<std::string> kernel;  ///< Packages, or one kernel image. With none, the distribution's is downloaded.
  bool json = false;
};

struct GuestCheckCommand {
  bool json = false;
};

Result<int> execute(const GuestPrepareCommand& command, const Context& context);
Result<int> execute(const GuestCheckCommand& command, const Context& context);

}  // namespace sandboxctl::cli
