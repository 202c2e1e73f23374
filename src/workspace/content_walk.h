#pragma once

#include <unordered_set>

#include "workspace/objects.h"
#include "workspace/reader.h"

namespace sandboxctl::workspace {

/// Goes over all the contents that snapshots use: files, listings and blobs. A folder that it has been through in one
/// snapshot is passed over in the next, so a long history costs what changed in it.
class ContentWalk {
 public:
  using Visitor = std::function<Result<>(const Content&)>;

  ContentWalk(const std::shared_ptr<Objects>& objects, Visitor visit, Progress progress)
      : reader_(objects), visit_(std::move(visit)), progress_(std::move(progress)) {}

  /// An error names the file.
  Result<> add(const Snapshot& snapshot);

 private:
  Reader reader_;
  Visitor visit_;
  Progress progress_;
  std::unordered_set<Digest, DigestHash> done_;
  uint64_t files_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace sandboxctl::workspace
