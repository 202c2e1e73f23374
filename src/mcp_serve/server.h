#pragma once

#include <list>

#include "jsonrpc/message.h"
#include "mcp_serve/tools.h"

namespace sandboxctl::mcp_serve {

/// An MCP server whose tools act in one sandbox. A request that names its protocol version in `_meta` is served by the
/// stateless revision, 2026-07-28; any other needs an `initialize` before it, as in the revisions up to 2025-11-25.
class Server {
 public:
  using Send = std::function<void(const jsonrpc::Message&)>;

  /// `sandbox` and `poller` outlive it.
  Server(tasks::Client& sandbox, Poller& poller, Send send)
      : sandbox_(sandbox), poller_(poller), send_(std::move(send)) {}

  /// One line from the client. No input ends the server.
  void receive(std::string_view line);
  void refuse_long_line();

  bool has_calls() const { return count_calls() > 0; }

  /// Kills the calls that are under way, and answers each with an error.
  void give_up_calls();

 private:
  enum class Era { kHandshake, kStateless };

  struct Pending {
    jsonrpc::Value id;
    std::unique_ptr<tasks::Call> call;
  };

  Result<Era, jsonrpc::Message> era_of(const jsonrpc::Message& request) const;
  void answer(const jsonrpc::Message& request);
  void initialize(const jsonrpc::Message& request);
  void call_tool(const jsonrpc::Message& request, Era era);
  void reply(const jsonrpc::Value& id, Era era, jsonrpc::Object result) const;
  std::list<Pending>::iterator find_call(const jsonrpc::Value& id);
  size_t count_calls() const;
  void sweep_calls();

  tasks::Client& sandbox_;
  Poller& poller_;
  Send send_;
  std::vector<Tool> tools_ = all_tools();
  std::list<Pending> calls_;  // The oldest first. One that is done stays while something writes to it.
  bool initialized_ = false;
};

}  // namespace sandboxctl::mcp_serve
