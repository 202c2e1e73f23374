#pragma once

/// The lock file beside a policy: what `sandboxctl mcp pin` saw of each MCP server.

#include "policy/policy.h"

namespace sandboxctl::policy {

inline constexpr size_t kMaxLockBytes = size_t{64} << 20;

struct PinnedFile {
  std::string path;  ///< As the server's command names it.
  std::string sha256;

  bool operator==(const PinnedFile&) const = default;
};

/// base/wire.h can carry it.
struct LockedServer {
  McpPin pin;
  std::vector<PinnedFile> files;  ///< None for a remote server.
};

/// tour.lock for tour.yaml.
std::string lock_file_of(const std::string& policy_file);

/// Empty if the policy has no file, or no lock file. One that is damaged or of a newer version is an error.
Result<std::vector<LockedServer>> read_lock(const Policy& policy);

Result<std::vector<LockedServer>> parse_lock(std::string_view text);

/// Sorted and indented, so that the same pins give the same text.
Result<std::string> lock_text(const std::vector<LockedServer>& servers);

}  // namespace sandboxctl::policy
