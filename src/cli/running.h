#pragma once

/// The commands for sandboxes that are running or paused, and `mcp serve`.

#include "cli/commands.h"

namespace sandboxctl::supervisor {
struct Attendance;
}

namespace sandboxctl::cli {

struct PsCommand {
  bool json = false;
};

struct ExecCommand {
  std::string id;
  std::vector<std::string> variables;
  std::string directory;
  std::vector<std::string> command;
};

struct LogsCommand {
  std::string id;
  bool follow = false;
};

/// `pause` or `kill`.
struct EndCommand {
  bool pause = false;
  std::string id;
  std::optional<std::string> grace;
  bool json = false;
};

struct ResumeCommand {
  std::string id;
};

struct McpServeCommand {
  RunCommand run;  ///< With no command.
};

/// The process that `mcp serve` starts to speak to its client.
struct McpFrontCommand {};

Result<int> execute(const PsCommand& command, const Context& context);
Result<int> execute(const ExecCommand& command, const Context& context);
Result<int> execute(const LogsCommand& command, const Context& context);
Result<int> execute(const EndCommand& command, const Context& context);
Result<int> execute(const ResumeCommand& command, const Context& context);
Result<int> execute(const McpServeCommand& command, const Context& context);
Result<int> execute(const McpFrontCommand& command, const Context& context);

/// All of `run` in this process, but for answering those who wait for its end.
Result<int> run_attended(const RunCommand& command, const Context& context, supervisor::Attendance& attendance);

/// Runs it in a new process, and prints its id once the command has started. If it does not start, this gives the
/// status that `run` would have. `attendance` is the new process's to use.
Result<int> run_detached(const RunCommand& command, const Context& context, supervisor::Attendance& attendance);

}  // namespace sandboxctl::cli
