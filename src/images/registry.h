#pragma once

#include "base/environment.h"
#include "images/store.h"

namespace sandboxctl::images {

/// The reference that `source` is, as skopeo takes it. Without "docker://" it must show a registry, a tag or a digest,
/// so that a misspelt file name is not sent anywhere.
std::optional<std::string> registry_reference(std::string_view source);

/// Has skopeo copy this platform's image into `work`, as an OCI layout. skopeo gets the caller's environment, and so
/// their logins, proxy and trust roots. `unpacker` is the path of sandboxctl-unpack.
Result<> fetch(const std::string& reference, const WorkFolder& work, const Limits& limits, const std::string& unpacker,
               const Environment& caller);

}  // namespace sandboxctl::images
