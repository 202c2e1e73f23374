#pragma once

#include <functional>
#include <set>

#include "guest/tree_scan.h"

namespace sandboxctl::guest {

/// Sends a tree, and after that what has changed in it. The tree may be in use meanwhile.
class TreeSender {
 public:
  using Send = std::function<Result<>(const FileMessage&)>;

  /// `root` is borrowed. The other side's copy never has to hold more than `max_bytes`.
  TreeSender(int root, Globs withheld, uint64_t max_bytes)
      : root_(root), withheld_(std::move(withheld)), max_bytes_(max_bytes) {}

  /// Notes that the other side has the tree as it is now. Nothing else may be writing to it.
  Result<> take_as_sent();

  /// Ends with TreeEnds, unless it fails.
  Result<> send_changes(const Send& send);

  /// What the other side has.
  const Stamps& sent() const { return sent_; }

 private:
  Result<> remove_where(const std::function<bool(const std::string&, const Stamp&)>& is_due);
  Result<> send_entry(const std::string& path, const Stamp& stamp);
  Result<> send_file(const std::string& path, Stamp stamp);
  Result<> send_data(int file, uint64_t start, uint64_t end);
  Result<> finish_folders(const Stamps& now);
  uint64_t bytes_at(const std::string& path) const;
  bool has_room(const std::string& path, uint64_t bytes) const;
  void record(const std::string& path, Stamp stamp);

  int root_;
  Globs withheld_;
  uint64_t max_bytes_;
  Stamps sent_;
  uint64_t used_ = 0;
  bool is_copy_ = false;  // The tree came from the other side.

  // For one call of send_changes().
  const Send* send_ = nullptr;
  std::map<FileId, std::string> first_names_;  // Of files with several.
  std::set<std::string> touched_folders_;
};

}  // namespace sandboxctl::guest
