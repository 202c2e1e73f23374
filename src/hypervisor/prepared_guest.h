#pragma once

/// The guest that every monitor boots: a kernel and its modules, in a folder. Init is added at each start, so a guest
/// always runs the installed one.

#include "base/state.h"
#include "guest/boot.h"

namespace sandboxctl::hypervisor {

/// Names a guest's folder, for several users or state directories to share. By default it is `guest` in the last.
inline constexpr std::string_view kGuestVariable = "SANDBOXCTL_GUEST";

struct PreparedGuest {
  std::string folder;  ///< Absolute.
  std::string release;

  std::string kernel() const { return folder + "/vmlinuz"; }
  std::string uncompressed_kernel() const { return folder + "/vmlinux"; }
};

/// An error says how to prepare one.
Result<PreparedGuest> find_guest(const StateDirectory& state, const Environment& caller);

/// Makes or replaces it. `sources` and `work` are as for find_kernel(). It needs no privilege.
Result<PreparedGuest> prepare_guest(const StateDirectory& state, const Environment& caller,
                                    const std::vector<std::string>& sources, const std::string& work);

/// Writes an initramfs with the modules that this machine needs, and `init`.
Result<> write_initramfs(int file, const PreparedGuest& prepared, guest::Transport transport, int init);

}  // namespace sandboxctl::hypervisor
