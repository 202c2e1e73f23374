#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace sandboxctl::supervisor {

/// A sandbox, as `ps` shows it. It is part of a paused sandbox's record, so a change here is a new format there.
struct Description {
  std::string id;
  std::vector<std::string> former_ids;  ///< Of the paused runs that it was resumed from, the oldest first.
  std::string name;
  std::string tier;
  std::string tenant;
  std::string workspace;             ///< Its name. Empty if it is not kept.
  std::vector<std::string> command;  ///< Empty for a sandbox that only serves tasks.
  std::chrono::seconds since{0};     ///< When it began, or was paused, from 1970.
};

}  // namespace sandboxctl::supervisor
