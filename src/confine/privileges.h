#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "base/result.h"

namespace sandboxctl::confine {

/// Whether this process is the host's root, and not merely root of a user namespace.
bool is_host_root();

/// Makes `id` this process's only user and group. Supplementary groups go too, where the namespace lets them.
Result<> become_user(uint32_t id);

/// Empties every capability set and reads them back, forbids gaining privileges by exec, and makes the process
/// neither dumpable nor traceable. The bounding set is emptied only if the process has the capability for that.
/// With a `user`, the process becomes that user on the way.
Result<> drop_privileges(std::optional<uint32_t> user = std::nullopt);

/// The same, for init, which keeps CAP_SYS_PTRACE in the sandbox's own user namespace for the exec gate.
Result<> drop_privileges_but_tracing();

/// The same, for a helper in a user namespace of its own. It keeps CAP_DAC_OVERRIDE there, by which it can use its own
/// user's files whatever their modes, and no other's.
Result<> drop_privileges_but_own_files();

/// Sets the soft and hard limit to `value`, or to the current hard limit if that is lower.
Result<> lower_limit(int resource, uint64_t value);

/// Raises the soft limit on open files to the hard one, and returns the limits as they were.
Result<rlimit> raise_open_files_limit();

/// For host root: runs `work` with this thread still able to read every file, but making files as the user `id`.
Result<> make_files_as(uint32_t id, const std::function<Result<>()>& work);

}  // namespace sandboxctl::confine
