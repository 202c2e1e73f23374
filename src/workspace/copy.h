#pragma once

#include <cstdint>

#include "base/glob.h"
#include "base/result.h"
#include "workspace/selection.h"

namespace sandboxctl::workspace {

/// Folders nested deeper than this are refused.
inline constexpr int kMaxCopyDepth = 200;

struct CopyReport {
  uint64_t special_files = 0;  ///< Sockets, FIFOs and devices, which are left out.
};

/// Copies what is in the folder `from` to the folder `to`, less what `left_out` matches. Contents, holes, hard links,
/// permissions and times are kept; setuid bits are not. A symbolic link is never followed, and is copied even if it is
/// matched, so that the masks find what it leads to. Nothing in `from` is written, and nothing in `to` is replaced. If
/// the copy does not fit, the error's errnum is ENOSPC.
///
/// What `restored` selects is passed over, since `to` has that part already.
Result<CopyReport> copy_folder(int from, int to, const Globs& left_out, const Selection& restored = {.keep = Globs()});

/// Copies a regular file's content, with its holes, into a new, empty file.
Result<> copy_file(int from, int to);

}  // namespace sandboxctl::workspace
