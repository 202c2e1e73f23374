#pragma once

/// Listings to and from the trees of the snapshot store.

#include "project/listing.h"
#include "workspace/reader.h"
#include "workspace/writer.h"

namespace sandboxctl::project {

/// All below `root`.
Result<Side> side_of(const workspace::Reader& reader, const workspace::Entry& root);

/// The `id` of a file whose content is in the store.
std::string id_of(const workspace::Content& content);

/// Each file must be from the store, or have its content in `text`. Missing folders are made up, and what lies below
/// something that is no folder is dropped. The totals are those of the listing.
Result<workspace::Trees> store_listing(const workspace::Writer& writer, const Listing& listing);

/// The totals alone.
workspace::Trees totals_of(const Listing& listing);

}  // namespace sandboxctl::project
