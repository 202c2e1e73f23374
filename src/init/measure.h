#pragma once

#include "channel/messages.h"

namespace sandboxctl::init {

/// The digests of a command's program, and of each argument that names a script: a file that is executable, has a
/// script's ending, or is the first file given to an interpreter. Other files are data, which may change.
channel::CommandMeasured measure(const channel::MeasureCommand& command);

}  // namespace sandboxctl::init
