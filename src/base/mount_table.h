#pragma once

#include <string>
#include <string_view>

namespace sandboxctl {

/// The path that a field of proc_pid_mountinfo(5) spells. It has a backslash only before the three octal digits of a
/// byte.
inline std::string mount_path_in(std::string_view field) {
  std::string path;
  for (size_t at = 0; (at = field.find('\\')) != std::string_view::npos && at + 4 <= field.size();
       field.remove_prefix(at + 4)) {
    path += field.substr(0, at);
    path += static_cast<char>((field[at + 1] - '0') * 64 + (field[at + 2] - '0') * 8 + (field[at + 3] - '0'));
  }
  return path.append(field);
}

}  // namespace sandboxctl
