#include "init/file_actions.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/wire.h"

namespace sandboxctl::init {
namespace {

/// This process is a copy of init, and what /proc/self shows of it is not the workload's to read or change.
Result<> refuse_proc(int fd, const std::string& path) {
  struct statfs system{};
  TRY(sys(fstatfs(fd, &system), "look at {}", path));
  if (system.f_type != PROC_SUPER_MAGIC) return {};
  return Failure(Error{strf("{} is in /proc", path), "use a command for it", EACCES});
}

/// It does not wait for the other end of a FIFO.
Result<Fd> open_regular_file(const std::string& path, int flags) {
  Fd file = TRY(open_at(AT_FDCWD, path, flags | O_NONBLOCK, 0666));
  const mode_t mode = TRY(stat_of(file.get())).st_mode;
  if (S_ISDIR(mode)) return fail_errno(EISDIR, "open " + path);
  if (!S_ISREG(mode)) return Failure(Error{strf("{} is not a regular file", path), "use a command for it", EINVAL});
  TRY(refuse_proc(file.get(), path));
  return file;
}

Result<> copy_at_most(int from, int to, uint64_t most, const std::string& path) {
  std::array<char, 65536> buffer;
  while (most > 0) {
    const size_t room = std::min<uint64_t>(most, buffer.size());
    const auto count =
        static_cast<size_t>(TRY(sys(uninterrupted([&] { return read(from, buffer.data(), room); }), "read {}", path)));
    if (count == 0) break;
    if (const auto written = write_all(to, {buffer.data(), count}); !written) {
      return fail_errno(written.error().errnum, "write " + path);
    }
    most -= count;
  }
  return {};
}

Result<> carry_out(const channel::ReadFile& action) {
  const Fd file = TRY(open_regular_file(action.path, O_RDONLY));
  TRY(sys(lseek(file.get(), static_cast<off_t>(action.offset), SEEK_SET), "seek in {}", action.path));
  return copy_at_most(file.get(), STDOUT_FILENO, action.most_bytes, action.path);
}

Result<> carry_out(const channel::WriteFile& action) {
  // A folder that cannot be made shows in the error of the open.
  for (size_t slash = action.path.find('/', 1); slash != std::string::npos; slash = action.path.find('/', slash + 1)) {
    const std::string folder = action.path.substr(0, slash);
    if (mkdir(folder.c_str(), 0777) < 0 && access(folder.c_str(), F_OK) < 0 && errno == ENOENT) {
      TRY(sys(mkdir(folder.c_str(), 0777), "make the folder {}", folder));
    }
  }
  const Fd file = TRY(open_regular_file(action.path, O_WRONLY | O_CREAT | (action.append ? O_APPEND : 0)));
  if (!action.append) TRY(sys(ftruncate(file.get(), 0), "empty {}", action.path));
  return copy_at_most(STDIN_FILENO, file.get(), UINT64_MAX, action.path);
}

Result<> carry_out(const channel::ListFolder& action) {
  const Fd folder = TRY(open_at(AT_FDCWD, action.path, O_RDONLY | O_DIRECTORY));
  TRY(refuse_proc(folder.get(), action.path));
  std::vector<DirectoryEntry> names = TRY(list_directory(folder.get()));
  std::ranges::sort(names, {}, &DirectoryEntry::name);
  channel::Listing listing{.total = names.size()};
  for (uint64_t i = action.skip; i < names.size() && listing.entries.size() < action.most_entries; ++i) {
    struct stat status{};
    if (fstatat(folder.get(), names[i].name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) status.st_mode = names[i].type;
    listing.entries.push_back(
        {std::move(names[i].name), status.st_mode, static_cast<uint64_t>(status.st_size), status.st_mtim.tv_sec});
  }
  return write_all(STDOUT_FILENO, wire::encode(listing));
}

}  // namespace

Result<> perform(const channel::FileAction& action) {
  return std::visit([](const auto& chosen) { return carry_out(chosen); }, action);
}

}  // namespace sandboxctl::init
