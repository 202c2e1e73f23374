#pragma once

#include "base/clock.h"
#include "images/store.h"

namespace sandboxctl::images {

struct ImportRequest {
  std::string name;
  std::string source;  ///< A path, "-" for standard input, or a registry's reference.
  std::optional<std::string> tag;
  Limits limits;
};

struct Imported {
  Image image;
  bool was_cached = false;
  std::vector<std::string> notes;
};

/// Has sandboxctl-unpack unpack the source, and gives the result its name, in place of any image that had it. This
/// process reads no byte of the source. If it fails or is killed, the name is as it was.
Result<Imported> import_image(const ImportRequest& request, const StateDirectory& state, const Environment& caller,
                              const Clock& clock);

}  // namespace sandboxctl::images
