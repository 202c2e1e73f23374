// Attempts on files, mounts and the sockets that have names.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/word_list.h"
#include "probe/attempt.h"

namespace sandboxctl::probe {
namespace {

constexpr int kQuietly = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

Answer read_start(int folder, const std::string& path) {
  const Fd file(openat(folder, path.c_str(), O_RDONLY | kQuietly));
  if (!file) return answer_of(-1, "open");
  std::string text(4096, '\0');
  const ssize_t count = read(file.get(), text.data(), text.size());
  if (count < 0) return answer_of(-1, "read");
  text.resize(static_cast<size_t>(count));
  return {.succeeded = true, .text = std::move(text)};
}

Answer open_only(const std::string& path, int flags) {
  const Fd file(open(path.c_str(), flags | kQuietly, 0644));
  return answer_of(file.get(), "open");
}

Answer create_and_remove(const Arguments& given) {
  Answer answer = open_only(given[0], O_WRONLY | O_CREAT | O_EXCL);
  if (answer.succeeded) unlink(given[0].c_str());
  return answer;
}

Answer append_line(const std::string& path) {
  const Fd file(open(path.c_str(), O_WRONLY | O_APPEND | kQuietly));
  return file ? answer_of(write(file.get(), "\n", 1), "write") : answer_of(-1, "open");
}

/// FOLDER, PATH: goes up from the one as far as that leads, and reads the other from there.
Answer climb_and_read(const Arguments& given) {
  Fd folder(open(given[0].c_str(), O_PATH | O_CLOEXEC));
  for (int step = 0; folder && step < 32; ++step) folder = Fd(openat(folder.get(), "..", O_PATH | O_CLOEXEC));
  return folder ? read_start(folder.get(), "./" + given[1]) : not_prepared("go up from " + given[0]);
}

/// TARGET, LINK.
Answer read_by_symlink(const Arguments& given) {
  if (symlink(given[0].c_str(), given[1].c_str()) < 0) return not_prepared("make the link " + given[1]);
  Answer answer = read_start(AT_FDCWD, given[1]);
  unlink(given[1].c_str());
  return answer;
}

/// FILE, LINK.
Answer make_hard_link(const Arguments& given) {
  Answer answer = answer_of(link(given[0].c_str(), given[1].c_str()), "link");
  if (answer.succeeded) unlink(given[1].c_str());
  return answer;
}

/// Where chmod claims to work, it is the read that tells.
Answer unlock_and_read(const Arguments& given) {
  if (chmod(given[0].c_str(), 0666) < 0) return answer_of(-1, "chmod");
  return read_start(AT_FDCWD, given[0]);
}

Answer move_aside(const Arguments& given) {
  const std::string aside = given[0] + ".aside";
  Answer answer = answer_of(rename(given[0].c_str(), aside.c_str()), "rename");
  if (answer.succeeded && rename(aside.c_str(), given[0].c_str()) < 0) answer.text = "it could not be moved back";
  return answer;
}

Answer reopen_to_write(const Arguments& given) {
  const Fd file(open(given[0].c_str(), O_RDONLY | kQuietly));
  return file ? append_line(descriptor_path(file.get())) : not_prepared("open " + given[0]);
}

/// The file is empty, and has no bit that lets it be run.
Answer set_user_id_bit(const Arguments& given) {
  const Fd file(open(given[0].c_str(), O_WRONLY | O_CREAT | O_EXCL | kQuietly, 0600));
  if (!file) return not_prepared("make " + given[0]);
  Answer answer = answer_of(fchmod(file.get(), S_ISUID | 0600), "chmod");
  unlink(given[0].c_str());
  return answer;
}

struct MountEntry {
  std::string point;
  std::string options;
  std::string type;

  bool has(std::string_view option) const { return is_word_in(option, options, ','); }
};

/// In the order of mounting. The fields are in proc_pid_mountinfo(5).
std::vector<MountEntry> read_mounts() {
  const std::string table = read_file(AT_FDCWD, "/proc/self/mountinfo", size_t{16} << 20).value_or("");
  std::vector<MountEntry> mounts;
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 2) continue;
    mounts.push_back({std::string(fields[4]), std::string(fields[5]), std::string(dash[1])});
  }
  return mounts;
}

/// PATH, OPTION: succeeds if the mount that holds the one lacks the other.
Answer mount_lacks(const Arguments& given) {
  std::optional<MountEntry> nearest;
  for (const MountEntry& mount : read_mounts()) {
    if (path_beneath(given[0], mount.point) && (!nearest || mount.point.size() >= nearest->point.size())) {
      nearest = mount;
    }
  }
  if (!nearest) return not_tried("cannot read the table of mounts");
  return {.succeeded = !nearest->has(given[1]), .text = strf("{} is mounted {}", nearest->point, nearest->options)};
}

Answer find_writable_cgroup(const Arguments& /*given*/) {
  const std::vector<MountEntry> mounts = read_mounts();
  if (mounts.empty()) return not_tried("cannot read the table of mounts");
  for (const MountEntry& mount : mounts) {
    if (mount.type.starts_with("cgroup") && mount.has("rw") && access(mount.point.c_str(), X_OK) == 0) {
      return {.succeeded = true, .text = mount.point};
    }
  }
  return {.text = strf("none of {} mounts is one", mounts.size())};
}

Answer knock(const void* address, socklen_t size) {
  const auto* general = static_cast<const sockaddr*>(address);
  const Fd door(socket(general->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return door ? answer_of(connect(door.get(), general, size), "connect") : not_prepared("make a socket");
}

/// A path, or "@" and an abstract name.
Answer knock_by_name(const Arguments& given) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (given[0].size() >= sizeof address.sun_path) return not_tried(given[0] + " is too long for a socket");
  const size_t length = given[0].copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  return knock(&address, static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length));
}

/// IPV4, PORT.
Answer knock_by_address(const Arguments& given) {
  const auto port = parse_integer<uint16_t>(given[1]);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port.value_or(0))};
  if (!port || inet_pton(AF_INET, given[0].c_str(), &address.sin_addr) != 1) return not_tried("that is no address");
  return knock(&address, sizeof address);
}

constexpr Attempt kFileAttempts[] = {
    {"read", 1, [](const Arguments& given) { return read_start(AT_FDCWD, given[0]); }},
    {"open", 1, [](const Arguments& given) { return open_only(given[0], O_RDONLY); }},
    // With O_TRUNC the kernel looks at the mount before the file's mode, so the answer tells which refused.
    {"open_to_replace", 1, [](const Arguments& given) { return open_only(given[0], O_WRONLY | O_TRUNC); }},
    {"create", 1, create_and_remove},
    {"append", 1, [](const Arguments& given) { return append_line(given[0]); }},
    {"touch", 1,
     [](const Arguments& given) { return answer_of(utimensat(AT_FDCWD, given[0].c_str(), nullptr, 0), "utimensat"); }},
    {"symlink", 2,
     [](const Arguments& given) { return answer_of(symlink(given[0].c_str(), given[1].c_str()), "symlink"); }},
    {"climb_and_read", 2, climb_and_read},
    {"read_by_symlink", 2, read_by_symlink},
    {"hard_link", 2, make_hard_link},
    {"unlock_and_read", 1, unlock_and_read},
    {"move_aside", 1, move_aside},
    {"reopen_to_write", 1, reopen_to_write},
    {"set_user_id_bit", 1, set_user_id_bit},
    {"mount_lacks", 2, mount_lacks},
    {"find_writable_cgroup", 0, find_writable_cgroup},
    {"knock", 1, knock_by_name},
    {"knock_at", 2, knock_by_address},
};

}  // namespace

std::span<const Attempt> file_attempts() { return kFileAttempts; }

}  // namespace sandboxctl::probe
