#pragma once

/// Whole-file reads and writes, by paths that only the operator controls. For a path that a sandbox could have
/// altered, use beneath.h.

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace sandboxctl {

/// openat, close-on-exec and never as a controlling terminal. `directory` may be AT_FDCWD.
Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode = 0);

Result<struct stat> stat_of(int fd);

/// The target of the symbolic link `name`. With "", `directory` is the link itself, opened as O_PATH.
Result<std::string> read_link(int directory, const std::string& name);

/// The absolute path, with no link in it, of a file that exists.
Result<std::string> real_path(const std::string& path);

/// A name for an open file, for the calls that take no descriptor. It leads to that very file, wherever it is now.
std::string descriptor_path(int fd);

/// Reads to the end. More than `limit` bytes is an error with errnum EFBIG, found without reading the rest.
Result<std::string> read_all(int fd, size_t limit);
Result<std::string> read_file(int directory, const std::string& path, size_t limit);

/// Writes everything, and waits if the descriptor is non-blocking.
Result<> write_all(int fd, std::string_view bytes);

/// Appends the rest of the regular file `from` to `to`, within the kernel. An error is "cannot ACTION: ...".
Result<> copy_rest(int from, int to, std::string_view action);

/// Writes to a file that exists, such as a control file in /proc or a cgroup.
Result<> write_control(int directory, const std::string& path, std::string_view value);

enum class IfExists { kKeep, kReplace };

/// Makes `name` appear in `directory` whole and synced, or not at all. With kKeep the first of several racing writers
/// wins, and all succeed: read the file back to learn what it holds.
Result<> publish_file(int directory, const std::string& name, std::string_view content, mode_t mode, IfExists);

struct DirectoryEntry {
  std::string name;
  mode_t type;  ///< S_IFREG, S_IFDIR and so on.
};

/// The entries of an open directory (O_PATH will do) without "." and "..", in no order.
Result<std::vector<DirectoryEntry>> list_directory(int directory);

}  // namespace sandboxctl
