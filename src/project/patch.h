#pragma once

/// Changes in the formats of git-diff(1).

#include <span>

#include "project/renames.h"

namespace sandboxctl::project {

/// A larger file counts as binary.
inline constexpr size_t kMaxTextBytes = size_t{32} << 20;

struct PatchOptions {
  bool binary = false;  ///< Give binary files' contents, so that `git apply` can make them.
  bool text = false;    ///< Compare lines although a file holds a NUL.
  size_t context = 3;
};

/// A path as git quotes it: plain, or between double quotes with every unusual byte escaped.
std::string quoted_path(std::string_view path);

/// "100644", "100755" or "120000".
std::string git_mode(const Item& item);

/// Gives `sink` whole lines. They hold the files' bytes as they are: see for_terminal().
Result<> write_patch(const FileChange& file, const Side& before, const Side& after, const PatchOptions& options,
                     const Sink& sink);

/// Whole lines of a patch with control characters written as text, but for tabs.
std::string for_terminal(std::string_view lines, bool colour);

struct FileCount {
  bool binary = false;
  size_t added = 0;
  size_t removed = 0;
};

Result<FileCount> count_lines(const FileChange& file, const Side& before, const Side& after, bool text);

/// As `--stat`, with one count for each file.
std::string stat_table(std::span<const FileChange> files, std::span<const FileCount> counts);

/// As a line of `--name-status`.
std::string name_status(const FileChange& file);

}  // namespace sandboxctl::project
