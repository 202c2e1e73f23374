#pragma once

/// Questions about the sandbox's processes, answered from its /proc. Init itself is left out.

#include <sys/stat.h>

#include <cstdint>
#include <span>

namespace sandboxctl::init {

bool some_process_has_descriptor(uint64_t number);

/// Whether one of these files is the standard output or error of some process.
bool some_process_writes_to(std::span<const struct stat> files);

/// Kills every process in the session. One that has left it lives on.
void kill_session(pid_t session);

}  // namespace sandboxctl::init
