#pragma once

/// Finds one image in an OCI layout, or in what `docker save` writes.

#include "base/fd.h"
#include "images/protocol.h"

namespace sandboxctl::unpack {

/// A file of the layout, and what it is said to be.
struct Blob {
  std::string path;
  std::optional<std::string> digest;  ///< `docker save` does not always give one.
  std::optional<uint64_t> size;
};

struct Layer {
  Blob blob;
  std::string diff_id;
};

struct Manifest {
  images::Description description;  ///< Its digest is the configuration's, which covers the diff ids.
  std::vector<Layer> layers;        ///< The lowest first.
};

/// Whether the folder holds images, and is not itself a root file system.
bool is_layout(int folder);

/// The image for this machine. `tag` chooses among several.
Result<Manifest> read_manifest(int layout, const std::optional<std::string>& tag);

/// Opens a regular file of the layout, once its size and digest have been checked.
Result<Fd> open_blob(int layout, const Blob& blob);

}  // namespace sandboxctl::unpack
