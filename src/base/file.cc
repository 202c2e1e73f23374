#include "base/file.h"

#include <dirent.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/random.h"
#include "base/text.h"

namespace sandboxctl {

Result<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode) {
  return sys_fd(uninterrupted([&] { return openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode); }),
                "open {}", path);
}

Result<struct stat> stat_of(int fd) {
  struct stat status{};
  TRY(sys(fstat(fd, &status), "examine a file"));
  return status;
}

Result<std::string> read_link(int directory, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const ssize_t size =
      TRY(sys(readlinkat(directory, name.c_str(), target.data(), target.size()), "read the link {}", name));
  return std::string(target.data(), static_cast<size_t>(size));
}

Result<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> real;
  if (realpath(path.c_str(), real.data()) != nullptr) return std::string(real.data());
  const int errnum = errno;
  return fail_errno(errnum, "find " + path);
}

std::string descriptor_path(int fd) { return strf("/proc/self/fd/{}", fd); }

Result<std::string> read_all(int fd, size_t limit) {
  std::string content;
  std::array<char, 16384> chunk;
  for (;;) {
    const ssize_t count = TRY(sys(uninterrupted([&] { return read(fd, chunk.data(), chunk.size()); }), "read"));
    if (count == 0) return content;
    content.append(chunk.data(), static_cast<size_t>(count));
    explicit_bzero(chunk.data(), static_cast<size_t>(count));  // It may have been a key.
    if (content.size() > limit) return Failure(Error{strf("it is larger than {} bytes", limit), {}, EFBIG});
  }
}

Result<std::string> read_file(int directory, const std::string& path, size_t limit) {
  const Fd file = TRY(open_at(directory, path, O_RDONLY));
  auto content = read_all(file.get(), limit);
  if (!content) return fail_within(path, content.error());
  return content;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] { return write(fd, bytes.data(), bytes.size()); });
    if (count < 0 && errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      TRY(sys(uninterrupted([&] { return poll(&writable, 1, -1); }), "wait to write"));
      continue;
    }
    bytes.remove_prefix(static_cast<size_t>(TRY(sys(count, "write"))));
  }
  return {};
}

Result<> copy_rest(int from, int to, std::string_view action) {
  for (;;) {
    const ssize_t copied = uninterrupted([&] { return sendfile(to, from, nullptr, size_t{1} << 30); });
    if (TRY(sys(copied, "{}", action)) == 0) return {};
  }
}

Result<> write_control(int directory, const std::string& path, std::string_view value) {
  const Fd file = TRY(open_at(directory, path, O_WRONLY));
  TRY(sys(write(file.get(), value.data(), value.size()), "write {} to {}", trim(value), path));
  return {};
}

Result<> publish_file(int directory, const std::string& name, std::string_view content, mode_t mode,
                      IfExists if_exists) {
  const std::string draft = strf(".{}.{}", name, to_hex(random_bytes(6)));
  const Fd file = TRY(open_at(directory, draft, O_WRONLY | O_CREAT | O_EXCL, mode));
  const auto published = [&]() -> Result<> {
    TRY(write_all(file.get(), content));
    TRY(sys(fsync(file.get()), "sync"));
    if (if_exists == IfExists::kReplace) {
      TRY(sys(renameat(directory, draft.c_str(), directory, name.c_str()), "rename"));
    } else if (linkat(directory, draft.c_str(), directory, name.c_str(), 0) < 0 && errno != EEXIST) {
      return fail_errno(errno, "link");
    }
    const Fd parent = TRY(open_at(directory, ".", O_RDONLY | O_DIRECTORY));
    TRY(sys(fsync(parent.get()), "sync its folder"));
    return {};
  }();
  unlinkat(directory, draft.c_str(), 0);
  if (!published) return fail_within(name, published.error());
  return {};
}

Result<std::vector<DirectoryEntry>> list_directory(int directory) {
  const Fd listing = TRY(open_at(directory, ".", O_RDONLY | O_DIRECTORY));
  std::vector<DirectoryEntry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  for (;;) {
    const ssize_t size = TRY(sys(getdents64(listing.get(), buffer.data(), buffer.size()), "list a folder"));
    if (size == 0) return entries;
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      offset += entry->d_reclen;
      std::string name = entry->d_name;
      if (name == "." || name == "..") continue;
      auto type = static_cast<mode_t>(DTTOIF(entry->d_type));
      if (entry->d_type == DT_UNKNOWN) {  // Some file systems do not say.
        struct stat status{};
        if (fstatat(listing.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
          if (errno == ENOENT) continue;
          return fail_errno(errno, "examine " + name);
        }
        type = status.st_mode & S_IFMT;
      }
      entries.push_back({std::move(name), type});
    }
  }
}

}  // namespace sandboxctl
