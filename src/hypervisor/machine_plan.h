#pragma once

#include "guest/helpers.h"
#include "hypervisor/prepared_guest.h"

namespace sandboxctl::hypervisor {

/// The program that runs a machine.
struct Monitor {
  enum class Kind { kFirecracker, kQemuWithKvm, kQemuEmulating };

  std::string_view name() const { return kind == Kind::kFirecracker ? "Firecracker" : "QEMU"; }
  guest::Transport transport() const {
    return kind == Kind::kFirecracker ? guest::Transport::kVsock : guest::Transport::kSerial;
  }

  Kind kind;
  std::string program;
  std::string jailer;  ///< Firecracker's.
};

struct Disk {
  std::string label;  ///< Also the name of its file.
  uint64_t bytes = 0;
  uint64_t inodes = 0;
};

inline constexpr const char* kInitramfs = "initramfs";

/// A machine, in terms that no monitor owns. It has no network device.
struct MachinePlan {
  uint64_t memory_mb = 0;
  uint32_t processors = 1;
  std::vector<Disk> disks;
};

/// `options` are the monitor's own additions.
std::string kernel_command_line(guest::Transport transport, std::string_view options);

/// Makes an empty ext4 file system in an empty file, which stays sparse. The host never reads it again.
Result<> format_disk(const std::string& path, const Disk& disk);

}  // namespace sandboxctl::hypervisor
