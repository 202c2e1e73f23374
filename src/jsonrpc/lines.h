#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "jsonrpc/limits.h"

namespace sandboxctl::jsonrpc {

/// Cuts a stream into lines, holding at most kMaxMessageBytes of it.
class Lines {
 public:
  struct Line {
    std::string_view text;  ///< Without its end. Valid until the next call, and as long as the input.
    bool too_long = false;  ///< Said once, as soon as it is known. The rest of that line is dropped.
  };

  /// Takes bytes from the front of `input` up to the end of the next line that is not blank. Nothing once it has taken
  /// them all without finding one.
  std::optional<Line> next(std::string_view& input);

  size_t held() const { return partial_.size(); }

 private:
  std::string partial_;
  std::string whole_;
  bool dropping_ = false;
};

}  // namespace sandboxctl::jsonrpc
