#pragma once

#include "base/result.h"

namespace sandboxctl::guest {

enum class Transport { kSerial, kVsock };

/// The guest's PID 1. It brings the kernel's drivers and file systems up, and then runs the sandbox that the host
/// asks for, as an ordinary container. It returns only if this is not a guest.
int run_guest(Transport transport);

/// Says why on the console, and ends the machine.
[[noreturn]] void stop_machine(const Error& why);

}  // namespace sandboxctl::guest
