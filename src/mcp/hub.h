#pragma once

#include <functional>
#include <memory>

#include "base/fd.h"
#include "credentials/secret_index.h"
#include "decide/decider.h"
#include "http/loop.h"
#include "mcp/connection.h"

namespace sandboxctl::mcp {

/// base/wire.h can carry it.
struct Settings {
  policy::Mcp policy;
  std::vector<policy::McpPin> pins;  ///< No tool of a server that has none can be used.
};

/// The MCP broker of one run: the agent's side of every declared server. Make one only if the policy declares any.
class Hub {
 public:
  /// The most connections from the sandbox at once.
  static constexpr size_t kMaxClients = 256;
  static constexpr size_t kMaxNoticeBytes = 8192;

  /// What it is made from must outlive it.
  struct Wiring {
    http::Loop& loop;
    const Clock& clock;
    decide::Decider& decider;
    const credentials::SecretIndex& secrets;
    Connect connect;
    /// A few lines for the operator's terminal, such as how a tool differs from its pin. They quote a server, so show
    /// each through printable().
    std::function<void(std::string)> tell_operator;
  };

  Hub(Wiring wiring, Settings settings);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  /// Closes every connection, and records the outcome of each call in progress.
  ~Hub();

  /// Takes over a stream socket that the agent opened to endpoint_in(). See address.h.
  void serve(Fd connection);

  /// From now on the server's pin has this fault. See policy::McpPin.
  void break_pin(const std::string& server, std::string fault);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandboxctl::mcp
