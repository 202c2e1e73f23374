#pragma once

#include <optional>

#include "guest/protocol.h"
#include "guest/tree_scan.h"

namespace sandboxctl::guest {

/// Changes a tree one entry at a time, following no link, and counts what the tree holds. An entry is replaced whole
/// or not at all, apart from a tree that is one file. Paths have been checked.
class TreeWriter {
 public:
  /// `root` is borrowed, and holds `present`. What else is put there by others is not counted.
  TreeWriter(int root, const Stamps& present);
  TreeWriter(const TreeWriter&) = delete;
  TreeWriter& operator=(const TreeWriter&) = delete;
  ~TreeWriter() { abandon_file(); }

  Room held() const { return held_; }

  /// What the tree would hold with an entry of `bytes` at `path`, in place of what is there.
  Room held_with(const std::string& path, uint64_t bytes) const;

  Result<> make_folder(const std::string& path);
  Result<> finish_folder(const FolderDone& folder) const;
  Result<> make_link(const LinkMade& link);
  Result<> make_hard_link(const HardLinkMade& link);

  /// A folder that others have put something in stays.
  Result<> remove(const std::string& path);

  Result<> begin_file(const FileBegins& file);
  Result<> write(const FileData& data) const;
  Result<> end_file(const FileBegins& file);
  void abandon_file();

 private:
  struct Place {
    Fd folder;
    std::string name;
    std::string draft;  // A name beside it, for its replacement.
  };

  Result<Place> find(const std::string& path) const;
  std::optional<Stamp> look_at(const std::string& path) const;
  uint64_t freed_by_removing(const Stamp& entry) const;
  Result<> put_draft_in_place(const Place& place, const std::string& path, std::optional<uint64_t> bytes);
  void count(const std::string& path, std::optional<uint64_t> bytes);
  void discount(const std::optional<Stamp>& entry);

  int root_;
  std::map<FileId, uint64_t> bytes_of_;  // By inode, so that a file counts until its last name has gone.
  Room held_;
  Fd file_;
  std::optional<Place> file_place_;
};

}  // namespace sandboxctl::guest
