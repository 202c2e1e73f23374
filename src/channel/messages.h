#pragma once

/// What init and the host say to each other, on every tier. The host treats all of FromInit as hostile.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/process.h"
#include "names/address.h"

namespace sandboxctl::channel {

struct WindowSize {
  uint16_t rows = 0;
  uint16_t columns = 0;
};

/// The settings of the operator's terminal, for the sandbox's own to start with.
struct TerminalSettings {
  WindowSize size;
  uint32_t input_flags = 0;
  uint32_t output_flags = 0;
  uint32_t local_flags = 0;
  std::string control_characters;
};

/// Runs the sandbox's command. When it ends, so does every other process in the sandbox. With no arguments there is no
/// such command: the sandbox waits for tasks, and ends at KillEverything or at a signal that asks for an end.
struct StartCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::string directory;
  std::optional<TerminalSettings> terminal;  ///< Standard input and output are a new terminal; without it, pipes.
  bool errors_with_output = false;           ///< Standard error is standard output, which keeps their order.
  std::vector<std::string> listed_commands;  ///< The names in execution.commands.
  std::vector<std::string> gated_commands;   ///< Those of them that need approval.
};

struct SendSignal {
  int signal = 0;
  bool whole_group = false;  ///< To the command's process group, as a terminal would send it.
};

struct KillEverything {};

struct DnsReply {
  std::string client;  ///< As in the query.
  std::string bytes;
};

/// A client on the host has come to a forwarded port.
struct ConnectToPort {
  uint64_t id = 0;
  uint16_t port = 0;
};

struct ExecVerdict {
  uint64_t id = 0;  ///< As in the request.
  int32_t pid = 0;
  std::optional<std::string> refusal;  ///< If it is refused: a line for its standard error.
};

/// A further command. It starts from the environment and the folder of StartCommand.
struct RunProgram {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  ///< NAME=VALUE, to add or replace.
  std::string directory;
  std::optional<TerminalSettings> terminal;
  bool errors_with_output = false;
};

/// Writes a regular file's bytes to the task's output.
struct ReadFile {
  std::string path;
  uint64_t offset = 0;
  uint64_t most_bytes = 0;
};

/// What a client has noted on a file. It is kept as an extended attribute.
struct FileNote {
  std::string name;
  std::string value;
};

/// Writes the task's input to a regular file, and makes the folders above it.
struct WriteFile {
  std::string path;
  bool append = false;
  std::optional<std::vector<FileNote>> notes;  ///< In place of those that the file has.
};

/// Writes a Listing to the task's output.
struct ListFolder {
  std::string path;
  uint64_t skip = 0;
  uint64_t most_entries = 0;
};

struct Listing {
  struct Entry {
    std::string name;
    uint32_t mode = 0;  ///< As lstat gives it, with the type.
    uint64_t size = 0;
    int64_t modified = 0;  ///< Seconds since 1970.
  };
  std::vector<Entry> entries;  ///< Sorted by name.
  uint64_t total = 0;          ///< In the whole folder.
};

// The next six answer with the records of channel/file_records.h.

/// Gives the FileFacts of a path, which may be a link.
struct DescribePath {
  std::string path;
};

/// Gives the FileFacts of all that is at most `depth` levels beneath a folder, by name, each folder before its content.
/// Links in it are not followed.
struct ListTree {
  std::string path;
  uint32_t depth = 1;
};

/// Makes a folder and those above it, and gives its FileFacts. If it is there already, the error is EEXIST.
struct MakeFolder {
  std::string path;
};

/// Renames, makes the folders above the destination, and gives its FileFacts.
struct MovePath {
  std::string path;
  std::string destination;
};

/// Removes a file, a link, or a folder with all in it. What is not there is no error.
struct RemovePath {
  std::string path;
};

/// Gives FileChanges, the first of them kWatching, until it is killed or the folder is gone.
struct WatchFolder {
  std::string path;
  bool recursive = false;
  bool with_facts = false;
};

/// Done by a process with the workload's rights and no program. A relative path starts at the workspace.
using FileAction = std::variant<ReadFile, WriteFile, ListFolder, DescribePath, ListTree, MakeFolder, MovePath,
                                RemovePath, WatchFolder>;

/// Connects to a server on the sandbox's loopback. The connection is the task's output, and works both ways; the task
/// ends as soon as that is handed over. If nothing listens there, the error is ECONNREFUSED.
struct DialPort {
  uint16_t port = 0;
};

/// Starts a task: work beside the sandbox's command, with streams of its own. It is answered with TaskEvents, of which
/// the last is TaskEnded. What a task leaves running stays until the sandbox ends.
struct StartTask {
  uint64_t id = 0;
  std::variant<RunProgram, FileAction, DialPort> work;
  /// The host's user who typed the command, which is then admitted as typed. Without one it is judged as any exec is.
  std::optional<uint32_t> operator_id;
};

struct ControlTask {
  uint64_t id = 0;
  std::variant<SendSignal, WindowSize, KillEverything> order;  ///< Everything, here, is the task's session.
};

/// Asks, before a StartCommand with the same fields, for the digests of the program and scripts that it names.
struct MeasureCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::string directory;
};

using ToInit = std::variant<StartCommand, SendSignal, WindowSize, KillEverything, DnsReply, ConnectToPort, ExecVerdict,
                            StartTask, ControlTask, MeasureCommand>;

/// Comes with the stream.
struct StandardStream {
  enum class Kind { kInput, kOutput, kErrors, kTerminal, kMaxValue = kTerminal };
  Kind kind;
};

/// The kernel has loaded the program, which the exec gate may still refuse.
struct CommandStarted {
  int32_t pid = 0;  ///< Inside the sandbox.
};

struct CommandStopped {};

/// Sent once no process but init is left.
struct CommandEnded {
  ExitStatus status;
  int exec_errnum = 0;                ///< Not 0 if the command could not be executed.
  std::optional<Error> set_up_error;  ///< A control could not be applied to the command, so it never started.
  bool workspace_was_full = false;
  bool open_files_ran_out = false;
  bool processes_ran_out = false;
};

/// Answers ConnectToPort. Comes with the stream, unless nothing listens there.
struct PortConnected {
  uint64_t id = 0;
};

struct TaskEnded {
  ExitStatus status;
  int exec_errnum = 0;         ///< Not 0 if the program could not be executed.
  std::optional<Error> error;  ///< Why it could not be started, or why the file action failed.
  bool output_held = false;    ///< A process that it left running has its output, which may therefore never end.
};

using TaskNews = std::variant<StandardStream, CommandStarted, CommandStopped, TaskEnded>;

struct TaskEvent {
  uint64_t id = 0;
  TaskNews news;
};

/// What concerns the command and the tasks. The broker passes these on to the supervisor.
using CommandEvent =
    std::variant<StandardStream, CommandStopped, CommandEnded, PortConnected, CommandStarted, TaskEvent>;

/// The workload connected to a synthetic address. Comes with the stream.
struct ConnectionOpened {
  names::Endpoint dialled;
};

/// The workload tried to reach an address or port that is not the gateway's, and the kernel refused.
struct ConnectionRefused {
  names::Endpoint dialled;
  uint8_t ip_protocol = 0;
};

/// Refusals came faster than init could report them.
struct RefusalsLost {};

struct DnsQuery {
  std::string client;  ///< Means something only to init.
  std::string bytes;
};

/// How much of a command line is judged, counting 8 more bytes for each argument.
inline constexpr size_t kMaxArgumentBytes = size_t{256} * 1024;

/// A process waits for an ExecVerdict. decide/commands.h explains the fields.
struct ExecRequested {
  uint64_t id = 0;
  int32_t pid = 0;
  std::string program;
  std::vector<std::string> arguments;
  bool arguments_cut = false;
  std::vector<uint32_t> listed_as;
  bool runs_script_for_env = false;
  bool is_operators = false;
  bool verified = false;
};

/// Comes, before the command starts, with the label's inotify queue. Only where descriptors can be passed.
struct LabelWatched {
  std::string label;
  /// The watches up to this number are on folders that are not labelled, but where something labelled may appear.
  int32_t last_lookout = 0;
  std::vector<std::string> awaited;  ///< Patterns for the names that such a thing, or a folder above it, could have.
  std::vector<std::string> places;   ///< The paths of the first watches, from number 1.
};

/// The sandbox holds the label. Where streams are relayed, this comes before any byte that could be from the file.
struct LabelRead {
  enum class Cause { kOpened, kAppeared, kEventsLost, kUnmounted, kMaxValue = kUnmounted };
  std::string label;
  Cause cause;
  std::string path;
};

struct MeasuredFile {
  std::string path;    ///< As the command names it.
  std::string sha256;  ///< In hex.
};

/// Answers MeasureCommand.
struct CommandMeasured {
  std::variant<Error, std::vector<MeasuredFile>> outcome;
};

using FromInit = std::variant<CommandEvent, ConnectionOpened, ConnectionRefused, RefusalsLost, DnsQuery, ExecRequested,
                              LabelWatched, LabelRead, CommandMeasured>;

}  // namespace sandboxctl::channel
