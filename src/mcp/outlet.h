#pragma once

#include <optional>
#include <string_view>

#include "decide/denial.h"

namespace sandboxctl::mcp {

/// Where a session's messages for a client go: the reply to one HTTP request, or a stream of lines. No call reaches
/// back into a session. Its owner calls Session::forget() before it goes.
class Outlet {
 public:
  struct Ending {
    unsigned status = 200;  ///< For HTTP.
    std::optional<decide::Reason> reason;
  };

  /// A notification, or a request of the server's. False if this outlet cannot carry those.
  virtual bool tell(std::string_view text) = 0;

  /// The response to a request. An empty text says that none will come.
  virtual void answer(std::string_view text, Ending ending) = 0;

 protected:
  ~Outlet() = default;
};

}  // namespace sandboxctl::mcp
