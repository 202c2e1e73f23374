#include "base/positioned.h"

#include <unistd.h>

namespace sandboxctl {

Result<size_t> read_at(int file, char* buffer, size_t size, uint64_t offset) {
  size_t done = 0;
  while (done < size) {
    const auto at = static_cast<off_t>(offset + done);
    const ssize_t count = TRY(sys(uninterrupted([&] { return pread(file, buffer + done, size - done, at); }), "read"));
    if (count == 0) break;
    done += static_cast<size_t>(count);
  }
  return done;
}

Result<> write_at(int file, std::string_view bytes, uint64_t offset) {
  while (!bytes.empty()) {
    const auto at = static_cast<off_t>(offset);
    const ssize_t count =
        TRY(sys(uninterrupted([&] { return pwrite(file, bytes.data(), bytes.size(), at); }), "write"));
    bytes.remove_prefix(static_cast<size_t>(count));
    offset += static_cast<uint64_t>(count);
  }
  return {};
}

}  // namespace sandboxctl
