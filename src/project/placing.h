#pragma once

/// The one place that writes to a project. Each file appears whole under its own name: it is written with no name,
/// synced, and then linked in. No file that exists is ever opened for writing.

#include "project/host_project.h"

namespace sandboxctl::project {

/// Changes to a project's files. Folders are made first, and then the files in this order. In the folder `copies`,
/// copy_name() has the content of each file on both sides.
struct Steps {
  const std::vector<Change>& changes;
  int copies;
};

std::string copy_name(size_t step, bool after);

/// Fails, part of the way through, if anything is not as a step's `before` says.
Result<> place(const HostProject& project, const Steps& steps);

/// Takes back any part of place(), also of an earlier take_back(). What someone has changed since is left alone.
/// `staying` are paths that are not taken back.
Result<> take_back(const HostProject& project, const Steps& steps, const Paths& staying);

/// Whether two open regular files hold the same bytes. Holes that both have are not read.
Result<bool> same_bytes(int one, int other);

}  // namespace sandboxctl::project
