#pragma once

/// `run`, and what `resume`, `mcp serve` and `mcp pin` share with it.

#include <array>

#include "cli/syntax.h"

namespace sandboxctl::supervisor {
struct Attendance;
struct Request;
}  // namespace sandboxctl::supervisor

namespace sandboxctl::cli {

struct RunCommand {
  std::optional<std::string> policy;
  std::optional<std::string> tier;
  std::optional<std::string> image;
  std::optional<std::string> workspace;
  std::optional<std::string> project;
  std::optional<std::string> audit;
  std::vector<std::string> inputs;
  std::vector<std::string> variables;
  std::vector<std::string> credentials;
  std::vector<std::string> ports;
  std::vector<std::string> allow_unenforced;
  std::vector<std::string> approve;
  bool in_place = false;
  bool ask = false;
  bool relay = false;
  bool detach = false;
  std::vector<std::string> flags;  ///< All of the above that were given, each as "--name" or "--name=value".
  std::array<int, 3> streams{0, 1, 2};
  bool allow_emulation = false;
  std::vector<std::string> command;
};

/// All of `run`'s options but --detach.
void declare_sandbox_options(Syntax& syntax, RunCommand& run);

/// Reads a command line that starts with "run".
Result<RunCommand> parse_run(Words words);

/// Loads the policy, and applies the flags.
Result<supervisor::Request> request_for(const RunCommand& command, const Environment& caller);

/// All of `run` in this process, but for answering those who wait for its end.
Result<int> run_attended(const RunCommand& command, const Context& context, supervisor::Attendance& attendance);

/// Runs it in a new process, and prints its id once the command has started. If it does not start, this gives the
/// status that `run` would have. `attendance` is the new process's to use.
Result<int> run_detached(const RunCommand& command, const Context& context, supervisor::Attendance& attendance);

}  // namespace sandboxctl::cli
