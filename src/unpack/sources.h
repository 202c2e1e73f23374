#pragma once

/// The two things that a Tree is filled from. Each gives a digest of what it read.

#include "unpack/tree.h"

namespace sandboxctl::unpack {

/// Adds the members of a tar archive, plain or compressed with gzip, zstd, xz or bzip2. `archive` may be a pipe. The
/// digest is of the uncompressed bytes, which for a layer is its diff id.
Result<std::string> add_archive(int archive, Tree& tree);

/// Adds what is in a folder, following no link and entering no other file system.
Result<std::string> add_folder(int folder, Tree& tree);

}  // namespace sandboxctl::unpack
