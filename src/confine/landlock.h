#pragma once

#include <cstdint>

#include "base/fd.h"

namespace sandboxctl::confine {

/// The first Landlock ABI that can stop `connect` to a Unix socket in a visible folder.
inline constexpr int kLandlockAbiWithSockets = 9;

/// The running kernel's Landlock ABI. Below 2, which lets a file move between folders, it is an error.
Result<int> landlock_abi();

/// A list of what a process may do with files. Every right that this kernel can withhold is withheld unless listed;
/// where it can, so are signals to processes outside, and connections to sockets that were made outside.
class Landlock {
 public:
  enum class Access {
    kRead,
    kReadAndRun,
    kUseExisting,  ///< Read, write and control what is there, but make and remove nothing.
    kEverything,   ///< Apart from making device nodes.
  };

  /// Whom signals and connections to Unix sockets may reach, on a kernel that can tell.
  enum class Reach {
    kOwnDomain,
    kWholeEnclosure,  ///< Only for a process beneath one that has called enclose().
  };

  static Result<Landlock> make(Reach reach = Reach::kOwnDomain);

  /// Withholds from the calling thread, and all that it starts, signals and connections to whatever is not one of them.
  /// Each enforce() makes a domain of its own, so this is what several of those can share.
  static Result<> enclose();

  /// Allows `access` to the open file, or to the open folder and all below it.
  Result<> allow(int fd, Access access);

  /// Holds the calling thread, and all that it starts, to the list for good. Call drop_privileges() first.
  Result<> enforce() const;

 private:
  Landlock(Fd ruleset, uint64_t handled) : ruleset_(std::move(ruleset)), handled_(handled) {}

  static Result<Landlock> create(uint64_t handled, uint64_t scoped);

  Fd ruleset_;
  uint64_t handled_;
};

}  // namespace sandboxctl::confine
