#pragma once

#include "cli/commands.h"
#include "images/protocol.h"

namespace sandboxctl::cli {

struct ImageImportCommand {
  std::string name;
  std::string source;
  std::optional<std::string> tag;
  images::Limits limits;
  bool json = false;
};

struct ImageListCommand {
  bool json = false;
};

struct ImageRemoveCommand {
  std::vector<std::string> names;
  bool json = false;
};

Result<int> execute(const ImageImportCommand& command, const Context& context);
Result<int> execute(const ImageListCommand& command, const Context& context);
Result<int> execute(const ImageRemoveCommand& command, const Context& context);

}  // namespace sandboxctl::cli
