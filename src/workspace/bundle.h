#pragma once

/// A bundle is one file that hands a snapshot, with its workspace's labels, to another state directory. It is signed,
/// and not encrypted.

#include "workspace/store.h"

namespace sandboxctl::workspace {

/// Writes to `file`, which may be a pipe, and gives the number of bytes.
Result<uint64_t> write_bundle(const Workspace& workspace, const Snapshot& head, int file, const Progress& progress);

struct Imported {
  Snapshot head;
  std::string signer;
};

/// Makes a new workspace, by default under the name in the bundle. The bundle is hostile input: no data is read before
/// its signer is found to be trusted, and nothing is kept unless every byte is as signed.
Result<Imported> import_bundle(const Store& store, int file, const std::optional<std::string>& name,
                               const Progress& progress);

}  // namespace sandboxctl::workspace
