#pragma once

#include <string>

#include "base/state.h"

namespace sandboxctl::workspace {

/// A folder in the state directory that lasts as long as the object. One whose process was killed is removed by the
/// next sweep().
class Scratch {
 public:
  static Result<Scratch> make(const StateDirectory& state, const std::string& name);
  static void sweep(const StateDirectory& state);

  /// If `folder` lies directly in some scratch folder, it becomes `name` in `into`, and so outlives its run.
  static Result<> move_out(const StateDirectory& state, int folder, int into, const std::string& name);

  Scratch(Scratch&&) noexcept = default;
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch();

  int fd() const { return folder_.get(); }
  const std::string& path() const { return path_; }

 private:
  Scratch(Fd parent, Fd folder, std::string path)
      : parent_(std::move(parent)), folder_(std::move(folder)), path_(std::move(path)) {}

  Fd parent_;
  Fd folder_;
  std::string path_;
};

}  // namespace sandboxctl::workspace
