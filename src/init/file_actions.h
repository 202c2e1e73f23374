#pragma once

#include "channel/messages.h"

namespace sandboxctl::init {

/// Carries the action out between a file and this process's standard streams. Call it in a child that has taken the
/// workload's restraints: it makes no check of rights, and leaves those to the kernel.
Result<> perform(const channel::FileAction& action);

}  // namespace sandboxctl::init
