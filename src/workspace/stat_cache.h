#pragma once

#include <sys/stat.h>

#include <array>

#include "workspace/entry.h"

namespace sandboxctl::workspace {

/// Remembers which content each file had at a given inode, size and ctime, so that save() need not read it again nor
/// restore() write it again. It holds for any snapshot, and losing it costs only time. Use one for each folder, from
/// one thread at a time.
class StatCache {
 public:
  /// Empty if the file is missing, damaged or from before the last boot, since a power cut can lose data and keep
  /// times.
  static StatCache load(int folder, const std::string& name);
  Result<> store(int folder, const std::string& name) const;

  // The rest is for save() and restore().

  /// A write through a mapping, or one under way, can leave ctime as it was. So what was learnt while others could
  /// write, or on a tmpfs, is only kProvisional: good for a checkpoint, but not for a last save or a restore.
  enum class Trust : uint64_t { kProvisional, kFirm };

  struct Row {
    uint64_t inode = 0;
    uint64_t device = 0;
    int64_t changed = 0;
    uint64_t size = 0;
    std::array<char, 16> content{};
    Trust trust = Trust::kProvisional;
  };

  static Row row_of(const struct stat& status, const Content& content, Trust trust);
  static Trust trust_in(int folder);
  /// The clock that stamps files.
  static int64_t now();
  /// Whether any change after the time `seen` would give the file another ctime.
  static bool is_settled(const Row& row, int64_t seen);

  /// The row that says that this file holds `content`, with at least that trust.
  const Row* find(const struct stat& status, const Content& content, Trust trust) const;
  void replace(std::vector<Row> rows);

 private:
  std::vector<Row> rows_;  // By inode.
};

}  // namespace sandboxctl::workspace
