#pragma once

#include <functional>
#include <thread>

#include "base/link.h"
#include "tiers/cgroup.h"

namespace sandboxctl::tiers {

/// One of guest/helpers.h, waiting for its plan. Destroying the object kills it.
struct MachineHelper {
  enum class Rights { kOwnUser, kHostRoot };

  /// `output` gets what it prints, and `ports` follow its link.
  static Result<MachineHelper> start(const Host& host, const Cgroup& cgroup, std::string_view mode, int output,
                                     const std::vector<int>& ports, Rights rights = Rights::kOwnUser);

  Process process;
  Link link;
};

std::string init_program(const Host& host);

/// A thread that takes no signal, since those are the supervisor's to read.
std::jthread start_deaf_thread(std::function<void()> work);

}  // namespace sandboxctl::tiers
