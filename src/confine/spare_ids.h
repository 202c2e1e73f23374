#pragma once

#include <sys/types.h>

#include <cstdint>

namespace sandboxctl::confine {

/// Under root, what we confine runs as an id that no account has, from the range that neither distributions nor systemd
/// hand out (0x70000000 to 0x7ffdffff). Each process has two, which keeps those of concurrent runs apart.
struct SpareIds {
  uint32_t first;
  uint32_t second;
};

constexpr SpareIds spare_ids_of(pid_t process) {
  const uint32_t first = 0x7000'0000 + 2 * static_cast<uint32_t>(process);
  return {first, first + 1};
}

}  // namespace sandboxctl::confine
