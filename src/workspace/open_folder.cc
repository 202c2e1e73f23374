#include "workspace/open_folder.h"

#include <unistd.h>

#include "base/beneath.h"
#include "base/file.h"

namespace sandboxctl::workspace {

Result<> set_mode(int fd, mode_t mode) {
  TRY(sys(chmod(descriptor_path(fd).c_str(), mode & 07777), "change a mode"));
  return {};
}

Result<Fd> open_to_read(int folder, const std::string& name, bool force) {
  auto file = open_beneath(folder, name, O_RDONLY);
  if (file || file.error().errnum != EACCES || !force) return file;
  const Fd place = TRY(open_beneath(folder, name, O_PATH));
  const mode_t mode = TRY(stat_of(place.get())).st_mode;
  if (!S_ISREG(mode) || !set_mode(place.get(), mode | S_IRUSR)) return file;
  file = open_at(AT_FDCWD, descriptor_path(place.get()), O_RDONLY | O_NONBLOCK);
  TRY(set_mode(place.get(), mode));
  return file;
}

Result<std::shared_ptr<const OpenFolder>> OpenFolder::adopt(Fd folder, bool force) {
  const struct stat status = TRY(stat_of(folder.get()));
  auto opened = std::make_shared<OpenFolder>(std::move(folder), status);
  if (force && (status.st_mode & 0500) != 0500 && geteuid() != 0) {
    opened->forced_ = set_mode(opened->fd(), status.st_mode | 0500).has_value();
  }
  return opened;
}

OpenFolder::~OpenFolder() {
  if (forced_) std::ignore = set_mode(fd(), status_.st_mode);
}

}  // namespace sandboxctl::workspace
