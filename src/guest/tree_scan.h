#pragma once

#include <map>
#include <vector>

#include "base/fd.h"
#include "base/glob.h"
#include "guest/file_stream.h"

namespace sandboxctl::guest {

using FileId = std::pair<uint64_t, uint64_t>;  ///< A device and an inode.

/// Enough of an entry's status to tell that it has changed.
struct Stamp {
  static Stamp of(const struct stat& status);
  bool is_unchanged_in(const Stamp& later) const;

  uint32_t mode = 0;
  FileId id;
  uint64_t size = 0;
  uint64_t names = 1;
  int64_t modified = 0;
  int64_t changed = 0;
  uint64_t bytes = 0;     ///< The room that it takes.
  bool withheld = false;  ///< An empty stand-in with no permissions travels in its place.
};

/// By path, so a folder comes before what is in it.
using Stamps = std::map<std::string, Stamp>;

struct Scan {
  Stamps entries;
  std::vector<std::string> problems;
};

/// The folders, files and symbolic links of a tree. It follows no link, and does not look into what is `withheld`.
Result<Scan> scan_tree(int root, const Globs& withheld);

/// The runs of a file's first `size` bytes that are not holes, in whole blocks, each as a start and an end.
std::vector<std::pair<uint64_t, uint64_t>> data_extents(int file, uint64_t size);

}  // namespace sandboxctl::guest
