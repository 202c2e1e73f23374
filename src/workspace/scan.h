#pragma once

/// The part of a save that walks a folder.

#include <map>

#include "workspace/ingest.h"
#include "workspace/objects.h"
#include "workspace/reader.h"

namespace sandboxctl::workspace {

class Scan {
 public:
  /// `prefix` starts the paths in the report. What is not selected is counted only where it is empty.
  Scan(const std::shared_ptr<Objects>& objects, const Writer& writer, const SaveOptions& options, const Source& source,
       std::string prefix, SaveReport& report);

  /// The tree of what is selected, with all its files in the writer. It lasts as long as the object.
  Result<Found*> run(const Entry& previous);

 private:
  using Folder = std::shared_ptr<const OpenFolder>;

  Result<> scan_folder(const Folder& folder, const Selection& selection, const Entry* previous, size_t depth,
                       Found& found);
  Result<> scan_entry(const Folder& folder, const Selection& selection, const Entry* previous, size_t depth,
                      Found& found);
  Result<> scan_file(const Folder& folder, const struct stat& status, const Entry* previous, Found& found);
  Result<> count_unselected(const Folder& folder, const std::string& name, const Selection& selection, size_t depth);
  Result<Folder> enter(const Folder& folder, const std::string& name) const;

  Objects& objects_;
  Reader reader_;
  const Source& source_;
  bool force_;
  bool counts_unselected_;
  StatCache::Trust trust_;
  SaveReport& report_;
  std::string path_;
  uint64_t entries_ = 0;
  uint64_t unselected_ = 0;
  std::map<std::pair<dev_t, ino_t>, Found*> first_links_;
  Found root_;
  Ingest ingest_;  // After the tree, which its thread writes to.
};

}  // namespace sandboxctl::workspace
