#pragma once

/// Getting into files and folders of our own whose modes a sandbox has closed to us.

#include <sys/stat.h>

#include <memory>

#include "base/fd.h"

namespace sandboxctl::workspace {

/// chmod by descriptor, O_PATH included, so that no name is looked up again.
Result<> set_mode(int fd, mode_t mode);

/// Opens `name` for reading, whatever it turns out to be, without following or waiting. With `force`, a regular file
/// that its mode closes to us is made readable for that moment.
Result<Fd> open_to_read(int folder, const std::string& name, bool force);

/// A folder to list and read in. With `force`, one that its mode closes to us is opened until the object goes.
class OpenFolder {
 public:
  static Result<std::shared_ptr<const OpenFolder>> adopt(Fd folder, bool force);
  OpenFolder(Fd folder, const struct stat& status) : fd_(std::move(folder)), status_(status) {}
  OpenFolder(const OpenFolder&) = delete;
  ~OpenFolder();

  int fd() const { return fd_.get(); }
  /// As it was found.
  const struct stat& status() const { return status_; }

 private:
  Fd fd_;
  struct stat status_;
  bool forced_ = false;
};

}  // namespace sandboxctl::workspace
