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

/// Copies between two blocking sockets, and passes on the end of each, until it is closed or destroyed.
class JoinedSockets {
 public:
  ~JoinedSockets() { close(); }

  /// Call it once.
  Result<> join(Fd one, Fd other);
  void close() const;

 private:
  std::array<Fd, 2> sockets_;
  std::array<std::jthread, 2> pumps_;
};

/// A guest's own account of a failure, which is only shown, and is kept short.
Error from_guest(const Error& said);

}  // namespace sandboxctl::tiers
