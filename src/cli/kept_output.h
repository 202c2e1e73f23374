#pragma once

/// The output of detached runs: in the state directory's folder `output`, a folder for each run, which its supervisor
/// holds a lock on. In that, the output is cut into parts named 0, 1, 2 and so on, of which the last two are kept.

#include <cstdint>

#include "base/state.h"

namespace sandboxctl::cli {

inline constexpr const char* kOutputFolder = "output";
inline constexpr size_t kOutputPartBytes = size_t{4} << 20;

class OutputKeeper {
 public:
  /// It also removes the output of all but the last 100 runs that have ended.
  static Result<OutputKeeper> make(const StateDirectory& state, const std::string& run);

  /// Copies until `from` ends. What cannot be written is dropped, so that a full disk does not stop the command.
  void keep_all(int from);

 private:
  explicit OutputKeeper(Fd folder) : folder_(std::move(folder)) {}

  Result<> start_part();

  Fd folder_;
  Fd part_;
  uint64_t next_part_ = 0;
  size_t room_ = 0;
};

}  // namespace sandboxctl::cli
