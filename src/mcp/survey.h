#pragma once

#include <functional>
#include <memory>

#include "http/loop.h"
#include "mcp/connection.h"

namespace sandboxctl::mcp {

/// Asks a server who it is and for every page of its tools, in each generation that it speaks, as a client with all the
/// features that the policy allows it. It calls no tool.
class Survey {
 public:
  /// The pin has all of the server's tools, listed in the policy or not, sorted by name, with each definition's keys
  /// sorted. Its text is the server's, unscrubbed.
  using Done = std::function<void(Result<policy::McpPin>)>;

  /// `loop` and `server` outlive it. `done` is called once, from the event loop, and may destroy it.
  Survey(http::Loop& loop, const policy::McpServer& server, Connect connect, Done done);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;
  ~Survey();

 private:
  class Steps;
  std::unique_ptr<Steps> steps_;
};

}  // namespace sandboxctl::mcp
