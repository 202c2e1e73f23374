#include <algorithm>

#include "base/path.h"
#include "mcp_serve/tools.h"
#include "mcp_serve/words.h"

namespace sandboxctl::mcp_serve {
namespace {

// The limit on output keeps a result below the 10 MiB that clients take, with both streams given twice and every byte
// escaped.
constexpr std::string_view kRunCommand = R"({
  "name": "run_command",
  "title": "Run a command",
  "description": "Runs a command in the sandbox and waits for it to end. Files and background processes stay for later calls; the working folder and variables do not.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "command": {"type": "string", "description": "A shell command line. With args: the program alone."},
      "args": {"type": "array", "items": {"type": "string"}, "description": "The program's arguments, passed as they are with no shell."},
      "stdin": {"type": "string", "default": "", "description": "The command's standard input."},
      "cwd": {"type": "string", "default": ".", "description": "The folder to start in."},
      "timeout_seconds": {"type": "number", "minimum": 0.001, "maximum": 86400, "default": 120, "description": "After this the command and its children are killed."},
      "max_output_bytes": {"type": "integer", "minimum": 0, "maximum": 262144, "default": 65536, "description": "Of each of stdout and stderr. Longer output loses its middle."}
    },
    "required": ["command"],
    "additionalProperties": false
  },
  "outputSchema": {
    "type": "object",
    "properties": {
      "exit_code": {"type": "integer", "description": "128 + the signal, if one ended it. 126: refused. 127: not found."},
      "stdout": {"type": "string"},
      "stderr": {"type": "string"},
      "timed_out": {"type": "boolean"},
      "truncated": {"type": "boolean"}
    },
    "required": ["exit_code", "stdout", "stderr", "timed_out", "truncated"]
  }
})";

/// Nothing if execution.commands lists none.
std::optional<std::string> shell_of(const tasks::Welcome& sandbox) {
  if (!sandbox.commands) return "sh";
  for (const std::string_view shell : {"sh", "bash", "dash"}) {
    const auto listed = std::ranges::find(*sandbox.commands, shell, last_component);
    if (listed != sandbox.commands->end()) return *listed;
  }
  return std::nullopt;
}

Result<std::vector<std::string>> command_words(const Object& arguments, const tasks::Welcome& sandbox) {
  const std::string command(jsonrpc::text_at(&arguments, "command"));
  if (const Array* rest = jsonrpc::array_at(&arguments, "args")) {
    std::vector<std::string> words = {command};
    words.reserve(rest->size() + 1);
    for (const Value& word : *rest) words.emplace_back(word.as_string());
    return words;
  }
  if (const auto shell = shell_of(sandbox)) return std::vector<std::string>{*shell, "-c", command};
  return split_words(command);
}

std::string excerpt_text(const tasks::Excerpt& excerpt) {
  const std::string gap = excerpt.left_out() == 0 ? "" : strf("\n[... {} bytes left out ...]\n", excerpt.left_out());
  return as_utf8(strf("{}{}{}", excerpt.head(), gap, excerpt.tail()));
}

Result<Object> present_command(const tasks::Call::Outcome& outcome) {
  const channel::TaskEnded& ended = outcome.ended;
  if (ended.error && ended.exec_errnum == 0) return Failure(*ended.error);
  const std::string output = excerpt_text(outcome.output);
  std::string errors = excerpt_text(outcome.errors);
  int status = ended.status.as_shell_status();
  if (ended.error) {
    errors = as_utf8(ended.error->message) + "\n";
    status = ended.exec_errnum == ENOENT ? 127 : 126;
  }

  std::string text = output;
  const auto add_section = [&](const std::string& section) {
    text += (text.empty() || text.ends_with('\n') ? "" : "\n") + section;
  };
  if (!errors.empty()) add_section("[stderr]\n" + errors);
  if (outcome.timed_out) {
    add_section("[killed: the time ran out]");
  } else if (status != 0 || text.empty()) {
    add_section(strf("[exit code {}]", status));
  }
  Object result = tool_result({text}, {{"exit_code", status},
                                       {"stdout", output},
                                       {"stderr", errors},
                                       {"timed_out", outcome.timed_out},
                                       {"truncated", outcome.output.left_out() + outcome.errors.left_out() > 0}});
  result["isError"] = status != 0 || outcome.timed_out;
  return result;
}

Result<Plan> plan_command(const Object& arguments, const tasks::Welcome& sandbox) {
  channel::RunProgram program{.directory = std::string(jsonrpc::text_at(&arguments, "cwd"))};
  program.arguments = TRY(command_words(arguments, sandbox));
  const std::chrono::duration<double> timeout(arguments.at("timeout_seconds").to_number<double>());
  return Plan{std::move(program),
              {std::string(jsonrpc::text_at(&arguments, "stdin")), count_at(arguments, "max_output_bytes"),
               std::chrono::ceil<std::chrono::milliseconds>(timeout)},
              present_command};
}

}  // namespace

Tool command_tool() { return Tool::define(kRunCommand, plan_command); }

}  // namespace sandboxctl::mcp_serve
