#pragma once

/// The guest's side of a sandbox's files. The threads that these start last as long as the machine.

#include "guest/protocol.h"

namespace sandboxctl::guest {

/// A socket that stands for a port, which may be a character device. The port is borrowed for good.
Result<Fd> socket_for_port(int port);

/// Mounts what the host serves on `port` at `path`.
Result<> mount_served(int port, const std::string& path);

/// Makes the folders, fills those that are mirrored from `port`, and from then on sends their changes when asked.
Result<> make_folders(int port, const std::vector<Folder>& folders);

}  // namespace sandboxctl::guest
