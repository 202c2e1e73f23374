#pragma once

/// The guest mounts read-only trees as a FUSE file system, and passes its kernel's requests to the host unchanged. So
/// a block travels only when it is read, and there is no image to build or to go stale. The host answers the few
/// requests that reading needs (linux/fuse.h). A general FUSE library would trust them, as coming from its own kernel.

#include "guest/served_trees.h"

namespace sandboxctl::guest {

inline constexpr size_t kMaxServedRequest = 8192;
inline constexpr size_t kMaxServedRead = size_t{128} * 1024;

/// The reply to one whole request, which is empty if none is due. A malformed request is an error.
Result<std::string> answer_file_request(ServedTrees& trees, std::string_view request);

/// Answers requests from a blocking socket until it closes, or one is malformed.
Result<> serve_files(ServedTrees& trees, int socket);

}  // namespace sandboxctl::guest
