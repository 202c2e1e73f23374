#include "credentials/login_file.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cstring>

#include "base/file.h"
#include "base/path.h"
#include "base/timestamps.h"
#include "credentials/sources.h"

namespace sandboxctl::credentials {
namespace {

/// As seconds this is the year 5138, and as milliseconds 1973.
constexpr double kLeastMilliseconds = 1e11;
constexpr double kMostMilliseconds = 4e12;

/// Without the path, which base's errors name.
Failure fail_login_file(std::string_view action, int errnum) {
  return fail(strf("cannot {} the login's file: {}", action, strerrordesc_np(errnum != 0 ? errnum : EIO)));
}

}  // namespace

Result<LoginFile> LoginFile::read(const std::string& path) {
  const auto real = real_path(path);
  if (!real) return fail_login_file("read", real.error().errnum);
  LoginFile file;
  if (stat(real->c_str(), &file.status_) < 0) return fail_login_file("read", errno);
  file.folder_ = parent_path(*real);
  file.name_ = last_component(*real);
  file.root_ = TRY(parse_source_json(TRY(read_source_file({*real}))));
  return file;
}

Secret LoginFile::text_at(const std::string& pointer) const {
  boost::system::error_code error;
  const boost::json::value* found = root_.find_pointer(pointer, error);
  return found != nullptr && found->is_string() ? Secret(found->get_string()) : Secret();
}

std::optional<std::chrono::milliseconds> LoginFile::time_at(const std::string& pointer) const {
  boost::system::error_code error;
  const boost::json::value* found = root_.find_pointer(pointer, error);
  if (found == nullptr) return std::nullopt;
  if (found->is_string()) return parse_rfc3339(found->get_string());
  const auto number = found->to_number<double>(error);
  if (error) return std::nullopt;
  const double count = number < kLeastMilliseconds ? number * 1000 : number;
  return std::chrono::milliseconds(static_cast<int64_t>(std::clamp(count, 0.0, kMostMilliseconds)));
}

boost::json::value* LoginFile::place_for(const std::string& pointer) {
  if (pointer.empty()) return nullptr;
  boost::system::error_code error;
  if (boost::json::value* found = root_.find_pointer(pointer, error)) return found;
  const size_t slash = pointer.rfind('/');
  boost::json::value* parent = root_.find_pointer(pointer.substr(0, slash), error);
  const std::string key = pointer.substr(slash + 1);
  return parent != nullptr && parent->is_object() && !key.contains('~') ? &parent->get_object()[key] : nullptr;
}

void LoginFile::set_text(const std::string& pointer, const Secret& text) {
  if (boost::json::value* place = place_for(pointer)) *place = text.reveal();
}

void LoginFile::set_time(const std::string& pointer, std::chrono::milliseconds time) {
  boost::json::value* place = place_for(pointer);
  if (place == nullptr) return;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  if (!place->is_number()) {
    *place = format_rfc3339(seconds);
    return;
  }
  const auto old = place->to_number<double>();
  *place = old > 0 && old < kLeastMilliseconds ? seconds.count() : time.count();
}

// The lock is on the folder: the file does not outlast a refresh, and a lock file would be left behind.
Result<Fd> LoginFile::await_turn(std::chrono::milliseconds patience, int cancelled) const {
  constexpr int kPauseMilliseconds = 20;
  auto folder = open_at(AT_FDCWD, folder_, O_RDONLY | O_DIRECTORY);
  if (!folder) return fail_login_file("lock", folder.error().errnum);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (flock(folder->get(), LOCK_EX | LOCK_NB) < 0) {
    if (errno != EWOULDBLOCK) return fail_login_file("lock", errno);
    if (std::chrono::steady_clock::now() > deadline) return fail("another run keeps the login's file locked");
    if (pollfd event{cancelled, POLLIN}; poll(&event, 1, kPauseMilliseconds) > 0) return fail("the run has ended");
  }
  return folder;
}

Result<> LoginFile::check_replaceable() const {
  struct statx file{};
  struct statvfs system{};
  if (faccessat(AT_FDCWD, folder_.c_str(), W_OK, AT_EACCESS) < 0 || statvfs(folder_.c_str(), &system) < 0 ||
      statx(AT_FDCWD, join_path(folder_, name_).c_str(), 0, 0, &file) < 0) {
    return fail_login_file("replace", errno);
  }
  if (system.f_blocks > 0 && (geteuid() == 0 ? system.f_bfree : system.f_bavail) == 0) {
    return fail_login_file("replace", ENOSPC);
  }
  if ((file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return fail("the login's file is a mount of its own");
  return {};
}

Result<> LoginFile::save() const {
  const auto folder = open_at(AT_FDCWD, folder_, O_PATH | O_DIRECTORY);
  if (!folder) return fail_login_file("replace", folder.error().errnum);
  std::string text = boost::json::serialize(root_);
  const auto published = publish_file(folder->get(), name_, Secret::take(text).reveal(), 0600, IfExists::kReplace);
  if (!published) return fail_login_file("replace", published.error().errnum);
  // The tokens are safe by now, in a file that only we can read. Only root can give it away, and only root needs to.
  const auto file = open_at(folder->get(), name_, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (file && fchown(file->get(), status_.st_uid, status_.st_gid) == 0) fchmod(file->get(), status_.st_mode & 0777);
  return {};
}

}  // namespace sandboxctl::credentials
