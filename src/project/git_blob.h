#pragma once

/// A file in git's own terms, for patches. An absent item stands for the side of a patch that has no file.

#include "project/listing.h"

namespace sandboxctl::project {

/// The SHA-1 name that git gives the content, in hex, or all zeros. It is a label: nothing here trusts it.
Result<std::string> blob_id(const Side& side, const std::string& path, const std::optional<Item>& item);

/// One `literal` hunk of a binary patch: the content, deflated, in lines of base 85.
Result<> write_literal(const Side& side, const std::string& path, const std::optional<Item>& item, const Sink& sink);

}  // namespace sandboxctl::project
