#pragma once

#include <deque>
#include <map>
#include <optional>

#include "guest/tree_scan.h"

namespace sandboxctl::guest {

/// Read-only trees of the host as numbered nodes, for a guest. Node 1 is a folder that holds each tree under its index.
///
/// A folder's names are fixed when it is first looked into. So nothing appears behind the back of init, which has
/// placed its masks and its watches for labels by then. An error's errnum is the answer for the guest.
class ServedTrees {
 public:
  struct Tree {
    Fd root;  ///< A folder, or a file that is open for reading.
    Globs withheld;
    bool changes = false;  ///< It is a grant, whose files others may well write to meanwhile.
  };

  struct Entry {
    std::string_view name;
    uint64_t node;
    mode_t type;
  };

  explicit ServedTrees(std::vector<Tree> trees);

  /// Files with several names have one node.
  Result<uint64_t> look_up(uint64_t folder, std::string_view name);

  /// The entry at `index` of a folder, or nothing past its last.
  Result<std::optional<Entry>> entry_at(uint64_t folder, uint64_t index);

  Result<struct stat> status(uint64_t node);
  Result<std::string> read(uint64_t node, uint64_t offset, size_t size);
  Result<std::string> link_target(uint64_t node);
  bool changes(uint64_t node) const;

 private:
  struct Node {
    std::string name;
    uint32_t parent = 0;  // 0 for the top of a tree.
    uint32_t tree = 0;
    mode_t type = 0;
    bool withheld = false;
    bool listed = false;
    uint32_t first_child = 0;  // Its children follow one another, sorted by name.
    uint32_t children = 0;
    FileId id;  // Of the file that was last described.
  };

  Result<Node*> find(uint64_t node);
  Result<Node*> listed(uint64_t folder);
  std::string path_of(const Node& node) const;
  Result<Fd> open(const Node& node, int flags) const;

  std::vector<Tree> trees_;
  std::deque<Node> nodes_;
  std::map<std::pair<uint32_t, FileId>, uint64_t> linked_;  // By tree.
};

}  // namespace sandboxctl::guest
