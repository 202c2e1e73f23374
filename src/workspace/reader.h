#pragma once

#include "workspace/store.h"

namespace sandboxctl::workspace {

class Objects;

/// One path that differs. The pointers last for the call; one is null if the path was added or removed.
struct Change {
  const std::string& path;
  const Entry* before;
  const Entry* after;
};

/// Reads the trees of a tenant's snapshots. All that it gives has been checked against its hash. It holds a Pin, and
/// sees what was saved before it was opened.
class Reader {
 public:
  static Result<Reader> open(const Workspace& workspace);
  explicit Reader(std::shared_ptr<Objects> objects) : objects_(std::move(objects)) {}

  /// Sorted by name, as bytes.
  Result<std::vector<Entry>> list(const Entry& folder) const;
  /// Follows no link. "" is `root` itself.
  Result<std::optional<Entry>> find(const Entry& root, std::string_view path) const;

  /// With holes as zeros. More than `limit` bytes is an error with the errnum EFBIG.
  Result<std::string> read(const Content& content, size_t limit) const;
  /// Into a new, empty file. Holes stay holes.
  Result<> write_to(const Content& content, int file) const;

  /// Visits all below `root`, each folder before what it holds. For a folder, `visit` says whether to enter it.
  using Visitor = std::function<Result<bool>(const std::string& path, const Entry& entry)>;
  Result<> walk(const Entry& root, const Visitor& visit) const;

  /// Reports each entry that differs in anything, its time included, and all that is in an added or removed folder. A
  /// folder on both sides is reported only if its mode differs. Equal folders are not read. If a path changes
  /// between a folder and something else, it is reported as removed and then as added.
  Result<> diff(const Entry& before, const Entry& after, const std::function<Result<>(const Change&)>& report) const;

 private:
  std::shared_ptr<Objects> objects_;
};

}  // namespace sandboxctl::workspace
