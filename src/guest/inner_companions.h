#pragma once

#include "guest/inner_container.h"

namespace sandboxctl::guest {

/// In the guest: starts and ends further containers as the host asks on `socket`. It returns only on failure.
Result<> run_companions(Fd socket, InnerContainer::Means means);

}  // namespace sandboxctl::guest
