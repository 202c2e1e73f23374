#pragma once

#include "images/protocol.h"

namespace sandboxctl::unpack {

/// Leaves this process able to read `source`, to write beneath `work`, and little else, for good.
Result<> confine_unpacker(int source, int work);

/// Tells what kind of source it is by its content, and makes images::kRootFolder in `work` unless the image is cached.
Result<images::Unpacked> unpack_image(const images::Job& job, int source, int work);

}  // namespace sandboxctl::unpack
