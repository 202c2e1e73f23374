#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/fd.h"
#include "images/protocol.h"

namespace sandboxctl::unpack {

inline constexpr size_t kMaxDepth = 128;

/// One member of an archive or a folder.
struct Entry {
  enum class Kind { kFolder, kFile, kSymbolicLink, kHardLink, kSpecial, kMaxValue = kSpecial };

  Kind kind;
  std::string path;
  std::string target;  ///< Of a link.
  uint32_t mode = 0;
  uint64_t size = 0;
  int64_t modified = 0;
};

/// Writes a file's content, of no more than its Entry's size, to the descriptor.
using Fill = std::function<Result<>(int file)>;

/// A root file system while it is unpacked. A link on the way to an entry leads where it would if this were "/". No
/// owner is kept, so every user can read all of it; of a mode, only whether the file is executable.
class Tree {
 public:
  /// Makes the folder `name` in `parent`.
  static Result<Tree> make(int parent, const std::string& name, const images::Limits& limits);

  /// From now on a whiteout removes what was added before this call: OCI's image-spec, layer.md.
  void begin_layer();

  /// Takes the place of what is at its path, unless both are folders.
  Result<> add(const Entry& entry, const Fill& fill = {});

  /// Makes the folder that `path` leads to, if nothing is there.
  Result<> ensure_folder(const std::string& path);

  void note_unreadable(const std::string& path) { unreadable_.add(path); }

  int fd() const { return root_.get(); }
  const images::Limits& limits() const { return limits_; }
  uint64_t bytes() const { return bytes_; }
  uint64_t entries() const { return entries_; }

  /// What was left out, a line for each kind.
  std::vector<std::string> notes() const;

 private:
  struct Tally {
    uint64_t count = 0;
    std::string first;

    void add(const std::string& path) {
      if (count++ == 0) first = path;
    }
  };

  Tree(Fd root, const images::Limits& limits) : root_(std::move(root)), limits_(limits) {}

  Result<> charge(uint64_t entries, uint64_t bytes);
  Result<Fd> enter(std::string& folder);
  Result<> place(const Entry& entry, const Fill& fill);
  Result<> write_file(int folder, const std::string& name, const Entry& entry, const Fill& fill);
  Result<> link_to(int folder, const std::string& name, const std::string& target);
  Result<> white_out(int folder, const std::string& path, const std::string& marker);
  Result<> remove_lower(int folder, const std::string& path, const std::string& name);

  Fd root_;
  images::Limits limits_;
  uint64_t bytes_ = 0;
  uint64_t entries_ = 0;
  bool layered_ = false;
  std::set<std::string> in_layer_;  // What this layer added, with the folders above. Absolute, with no link.
  Tally special_;
  Tally set_id_;
  Tally unreadable_;
};

}  // namespace sandboxctl::unpack
