#include "init/file_facts.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"

namespace sandboxctl::init {
namespace {

/// Where E2B keeps a file's metadata, which programs inside may rely on.
constexpr std::string_view kNotePrefix = "user.e2b.";

constexpr size_t kMaxNoteBytes = 4096;
constexpr size_t kMaxAccountsBytes = 65536;

Result<> refuse_proc_system(const struct statfs& system, const std::string& path) {
  if (system.f_type != PROC_SUPER_MAGIC) return {};
  return Failure(Error{strf("{} is in /proc", path), "use a command for it", EACCES});
}

/// `accounts` is in the form of /etc/passwd or /etc/group.
std::string account_name(std::string_view accounts, uint32_t id) {
  for (const std::string_view line : split(accounts, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() > 2 && parse_integer<uint32_t>(fields[2]) == id) return std::string(fields[0]);
  }
  return std::to_string(id);
}

std::vector<channel::FileNote> notes_of(const std::string& path) {
  std::array<char, kMaxNoteBytes> names;
  const ssize_t listed = listxattr(path.c_str(), names.data(), names.size());
  std::vector<channel::FileNote> notes;
  if (listed <= 0) return notes;
  size_t total = 0;
  for (const std::string_view name : split({names.data(), static_cast<size_t>(listed)}, '\0')) {
    if (!name.starts_with(kNotePrefix)) continue;
    std::array<char, kMaxNoteBytes> value;
    const ssize_t size = getxattr(path.c_str(), std::string(name).c_str(), value.data(), value.size());
    if (size < 0) continue;
    total += static_cast<size_t>(size);
    if (total > channel::kMaxFileRecord / 2) break;
    notes.push_back({std::string(name.substr(kNotePrefix.size())), {value.data(), static_cast<size_t>(size)}});
  }
  return notes;
}

void describe_link(channel::FileFacts& facts) {
  if (struct stat status{}; stat(facts.path.c_str(), &status) == 0) facts.target_mode = status.st_mode;
  auto target = real_path(facts.path);
  if (!target) target = read_link(AT_FDCWD, facts.path);
  if (target) facts.link_target = *target;
}

}  // namespace

Result<> refuse_proc(int fd, const std::string& path) {
  struct statfs system{};
  TRY(sys(fstatfs(fd, &system), "look at {}", path));
  // The one link there that leads out of the sandbox's own files is to init's program.
  const struct stat opened = TRY(stat_of(fd));
  if (struct stat own{}; S_ISREG(opened.st_mode) && stat(kOwnProgram, &own) == 0 && own.st_dev == opened.st_dev &&
                         own.st_ino == opened.st_ino) {
    system.f_type = PROC_SUPER_MAGIC;
  }
  return refuse_proc_system(system, path);
}

Result<std::vector<DirectoryEntry>> list_folder(const std::string& path) {
  const Fd folder = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY));
  TRY(refuse_proc(folder.get(), path));
  return list_directory(folder.get());
}

Result<> replace_notes(int file, const std::string& path, const std::vector<channel::FileNote>& notes) {
  const auto attribute = [](const channel::FileNote& note) { return std::string(kNotePrefix) + note.name; };
  for (const channel::FileNote& old : notes_of(path)) {
    TRY(sys(fremovexattr(file, attribute(old).c_str()), "remove the metadata of {}", path));
  }
  for (const channel::FileNote& note : notes) {
    if (fsetxattr(file, attribute(note).c_str(), note.value.data(), note.value.size(), 0) == 0) continue;
    Error error = fail_errno(errno, "set the metadata of " + path).error();
    if (error.errnum == ENOTSUP) error.remedy = "leave it out: gVisor holds none, nor a tmpfs before Linux 6.6";
    return Failure(std::move(error));
  }
  return {};
}

Describer::Describer()
    : users_(read_file(AT_FDCWD, "/etc/passwd", kMaxAccountsBytes).value_or("")),
      groups_(read_file(AT_FDCWD, "/etc/group", kMaxAccountsBytes).value_or("")) {}

Result<channel::FileFacts> Describer::describe(const std::string& path) const {
  struct stat status{};
  TRY(sys(lstat(path.c_str(), &status), "look at {}", path));
  if (struct statfs system{}; statfs(parent_path(path).c_str(), &system) == 0) TRY(refuse_proc_system(system, path));
  channel::FileFacts facts{path,
                           status.st_mode,
                           static_cast<uint64_t>(status.st_size),
                           status.st_mtim.tv_sec,
                           static_cast<uint32_t>(status.st_mtim.tv_nsec),
                           account_name(users_, status.st_uid),
                           account_name(groups_, status.st_gid)};
  if (S_ISLNK(status.st_mode)) describe_link(facts);
  facts.notes = notes_of(path);
  return facts;
}

}  // namespace sandboxctl::init
