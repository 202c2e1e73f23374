#pragma once

#include <deque>
#include <map>

#include "broker/protocol.h"
#include "broker/remote_server.h"
#include "broker/server_sandbox.h"
#include "broker/surveyor.h"
#include "mcp/hub.h"

namespace sandboxctl::broker {

/// The run's MCP servers: a principal for each, their sandboxes or sessions, and the hub through which the agent uses
/// them. Nothing is started before its first use.
class Servers {
 public:
  /// A local server that has failed this often within kFailureWindow is not started again until that has passed.
  static constexpr size_t kMaxFailures = 20;
  static constexpr std::chrono::seconds kFailureWindow{60};

  /// All outlive it.
  struct Parts {
    http::Loop& loop;
    const Clock& clock;
    decide::Decider& agent;
    gateway::Gateway& gateway;
    const credentials::SecretIndex& secrets;
    channel::Transfer transfer;
    std::function<void(const FromBroker&, Fd)> tell_supervisor;
  };

  Servers(Parts parts, ServersConfig config);

  /// Takes a connection that the agent has opened to the MCP endpoint.
  void serve(Fd connection);

  void hear(SandboxLaunched launched);
  void poll_reads();
  void note_reload();

  /// Starts to end every session and process, and takes no further connection.
  void wind_down();

  /// The same, and then runs the loop until they have ended, or for a few seconds. Gives what the
  /// operator should know, in lines that may quote a server.
  std::vector<std::string> shut_down();

 private:
  class Pipe;

  struct Principal {
    Principal(Parts& parts, const policy::McpServer& server, policy::Network network);

    decide::Decider decider;
    gateway::Gateway gateway;
    std::optional<RemoteServer> remote;
    ErrorTail errors;
    std::deque<Uptime> failures;
    std::vector<policy::PinnedFile> build;  // As last measured.
  };

  struct Running {
    size_t server;
    std::shared_ptr<ServerSandbox> sandbox;
  };

  size_t position_of(const std::string& server) const;
  Principal& principal(size_t server);
  std::unique_ptr<mcp::Connection> connect(const policy::McpServer& server, mcp::Receiver& receiver);
  Result<std::shared_ptr<ServerSandbox>> start_sandbox(size_t server, mcp::Receiver& receiver);
  void check_build(size_t server, const std::vector<channel::MeasuredFile>& files);
  void note_over(uint64_t id, const mcp::Fault* fault);
  void tell_operator(const std::string& lines);
  bool is_idle() const;
  void stop_if_idle();

  Parts parts_;
  const ServersConfig config_;
  std::map<size_t, Principal> principals_;
  std::map<uint64_t, Running> running_;
  uint64_t last_id_ = 0;
  http::Loop::Timer sweep_;
  std::vector<std::string> notes_;
  size_t note_bytes_ = 0;
  bool ending_ = false;
  std::optional<mcp::Hub> hub_;
  std::optional<Surveyor> surveyor_;
};

}  // namespace sandboxctl::broker
