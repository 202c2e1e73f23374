#pragma once

#include <functional>
#include <map>
#include <set>

#include "tasks/protocol.h"

namespace sandboxctl::supervisor {

/// Passes tasks between their clients and init. It trusts neither: a client reaches only its own tasks and cannot
/// choose how they are admitted, and init's events are checked for order and range. It reads no stream.
class TaskDesk {
 public:
  struct Parts {
    tasks::Welcome welcome;
    std::function<Result<>(channel::ToInit)> tell_init;
    std::function<Error(const std::string& program, int errnum)> explain_exec_failure;
  };

  /// No method may be called once `poller` has gone.
  TaskDesk(Poller& poller, Parts parts) : poller_(poller), parts_(std::move(parts)) {}

  /// With an `operator_id`, the client's commands are admitted as typed; without, they are judged. `on_leaving` is
  /// called when the connection has closed.
  Result<> add_client(Fd connection, std::optional<uint32_t> operator_id, std::function<Result<>()> on_leaving = {});

  /// Closes the connections that are not an operator's, and kills their tasks.
  Result<> drop_guests();

  /// From here on, a task other than a command that fails has failed because the sandbox ended, and is reported so.
  void note_ending() { is_ending_ = true; }

  Result<> hear(channel::TaskEvent event, Fd stream);

  /// Whether an operator's client is connected. It leaves once it has all of its command's output.
  bool has_operators() const;

 private:
  struct Client {
    Link link;
    std::optional<uint32_t> operator_id;
    std::function<Result<>()> on_leaving;
  };

  struct Task {
    uint64_t client = 0;
    uint64_t clients_id = 0;
    std::string program;
    size_t bytes_on_their_way = 0;  // Of its request, until init has answered.
    size_t streams_due = 0;
    std::set<channel::StandardStream::Kind> streams;
    bool started = false;
  };

  Result<> hear_client(uint64_t number);
  Result<> start(uint64_t number, channel::StartTask request);
  Result<> control(uint64_t number, channel::ControlTask request);
  Result<> tell_client(uint64_t number, const tasks::FromRun& message, Fd stream = {});
  Result<> drop(uint64_t number);

  Poller& poller_;
  Parts parts_;
  std::map<uint64_t, Client> clients_;
  std::map<uint64_t, Task> tasks_;
  uint64_t last_client_ = 0;
  uint64_t last_task_ = 0;
  bool is_ending_ = false;
};

}  // namespace sandboxctl::supervisor
