#pragma once

#include "workspace/store.h"

namespace sandboxctl::workspace {

class Objects;
class PackWriter;

/// Adds data to a tenant's store, each chunk once. save() is built on it; use it directly to make a tree out of others.
/// It holds a Pin. Several threads may add at once. Without finish(), nothing is left behind.
class Writer {
 public:
  static Result<Writer> open(const Workspace& workspace);
  explicit Writer(std::shared_ptr<Objects> objects);

  Result<Content> add_bytes(std::string_view bytes) const;
  /// A folder's content. The entries may be in any order, and their names must differ.
  Result<Content> add_listing(std::vector<Entry> entries) const;

  /// Adds to `content` the chunks of `bytes`, which lie at `offset`, and gives how many bytes it took. Unless they are
  /// the `last` before a hole or the end, it leaves less than kMaxChunk, to be given again with what follows.
  Result<size_t> add_chunks(std::string_view bytes, uint64_t offset, bool last, Content& content) const;

  /// Makes it all durable, and visible to Readers opened later. Gives the bytes written.
  Result<uint64_t> finish() const;

 private:
  std::shared_ptr<Objects> objects_;
  std::shared_ptr<PackWriter> pack_;
};

}  // namespace sandboxctl::workspace
