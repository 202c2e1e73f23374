#pragma once

#include <chrono>

#include "base/link.h"

namespace sandboxctl::guest {

/// Copies from one blocking descriptor to another until either ends. Descriptors that come with the bytes are dropped.
void pump(int from, int to);

/// Fills `buffer` from a blocking descriptor. At the end of the stream it fails with errnum EPIPE.
Result<> read_exactly(int fd, void* buffer, size_t size);

/// Link::drain(), but it fails with errnum ETIMEDOUT once the other end has taken nothing for `patience`.
Result<> drain_within(Link& link, std::chrono::milliseconds patience);

}  // namespace sandboxctl::guest
