// sandboxctl exec

#include <unistd.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/output.h"
#include "supervisor/control_client.h"
#include "supervisor/outcome.h"
#include "supervisor/roster.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "supervisor/terminal.h"
#include "tasks/client.h"

namespace sandboxctl::cli {
namespace {

struct ExecCommand {
  std::string id;
  std::vector<std::string> variables;
  std::string directory;
  std::vector<std::string> command;
};

constexpr std::chrono::seconds kAttachPatience{10};

/// Joins this process's streams, terminal and signals to one task, as `run` joins them to its command.
class JoinedTask {
 public:
  JoinedTask(Poller& poller, tasks::Client& client, supervisor::Streams streams)
      : poller_(poller), client_(client), streams_(std::move(streams)) {}

  Result<int> run(channel::RunProgram program, const Environment& caller) {
    signals_ = TRY(supervisor::Signals::hold());
    TRY(poller_.watch(signals_->fd(), EPOLLIN, [this](uint32_t) { return pass_signals(); }));
    TRY(poller_.watch(streams_.fd(), EPOLLIN, [this](uint32_t) -> Result<> {
      streams_.note_ended();
      return {};
    }));
    program.errors_with_output = streams_.errors_with_output();
    if (terminal_) {
      program.terminal = terminal_->settings();
      for (const char* name : {"TERM", "COLORTERM"}) {
        const auto value = caller.get(name);
        if (value) program.variables.insert(program.variables.begin(), strf("{}={}", name, *value));
      }
      TRY(terminal_->make_raw());
    }
    task_ = TRY(client_.start(std::move(program), handlers()));
    while (!ended_ || !(streams_.drained() || abandoned_)) TRY(poller_.dispatch());
    terminal_.reset();
    return status();
  }

 private:
  tasks::Client::Handlers handlers() {
    return {.on_stream = std::bind_front(&supervisor::Streams::connect, &streams_),
            .on_end = [this](const channel::TaskEnded& ended) -> Result<> {
              ended_ = ended;
              streams_.stop_waiting_after(tasks::linger_after(ended));
              return {};
            },
            .on_stop = [this] { return terminal_ ? stop(supervisor::Suspend::kWholeJob) : Result<>(); }};
  }

  Result<> pass_signals() {
    while (const auto signal = signals_->next()) {
      if (*signal == SIGWINCH) {
        if (terminal_) client_.control(task_, terminal_->size());
      } else if (ended_) {
        // Only output is left, and whoever reads it is too slow for the operator.
        abandoned_ = abandoned_ || *signal != SIGTSTP;
      } else {
        client_.control(task_, channel::SendSignal{*signal, supervisor::is_for_whole_group(*signal)});
        if (*signal == SIGTSTP && !terminal_) TRY(stop(supervisor::Suspend::kThisProcess));
      }
    }
    return {};
  }

  Result<> stop(supervisor::Suspend whom) {
    if (terminal_) terminal_->restore();
    supervisor::suspend(whom);
    if (terminal_) {
      TRY(terminal_->make_raw());
      client_.control(task_, terminal_->size());
    }
    client_.control(task_, channel::SendSignal{SIGCONT, true});
    return {};
  }

  Result<int> status() const {
    if (ended_->error) {
      report(*ended_->error);
      if (ended_->exec_errnum == 0) return supervisor::kStatusSetUpFailed;
      return ended_->exec_errnum == ENOENT ? supervisor::kStatusNotFound : supervisor::kStatusRefused;
    }
    const int status = ended_->status.as_shell_status();
    if (streams_.output_errnum() == 0) return status;
    report(fail_errno(streams_.output_errnum(), "write all of the command's output").error());
    return status == 0 ? supervisor::kStatusSetUpFailed : status;
  }

  Poller& poller_;
  tasks::Client& client_;
  supervisor::Streams streams_;
  std::unique_ptr<supervisor::Signals> signals_;
  std::unique_ptr<supervisor::Terminal> terminal_ = supervisor::Terminal::of(STDIN_FILENO, STDOUT_FILENO);
  uint64_t task_ = 0;
  std::optional<channel::TaskEnded> ended_;
  bool abandoned_ = false;
};

Result<int> execute(const ExecCommand& command, const Context& context) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) CHECK(std::signal(signal, SIG_IGN) != SIG_ERR);
  for (const std::string& variable : command.variables) {
    if (!variable.contains('=') || !is_variable_name(variable.substr(0, variable.find('=')))) {
      return fail("--env takes NAME=VALUE, where NAME is letters, digits and underscores");
    }
  }
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const supervisor::Enrolled found = TRY(supervisor::find_sandbox(state, command.id));
  const std::string& run = found.sandbox.id;
  if (found.trouble) return Failure(*found.trouble);
  if (found.state == supervisor::Enrolled::State::kPaused) {
    return fail(strf("sandbox {} is paused", run), strf("start it again with: sandboxctl resume {}", run));
  }
  Poller poller = TRY(Poller::make());
  auto client =
      tasks::Client::open(TRY(supervisor::open_lasting(state, run, supervisor::Attach{})), poller, kAttachPatience);
  if (!client) return client.error().errnum == EPIPE ? fail(strf("run {} has ended", run)) : Failure(client.error());
  return JoinedTask(poller, **client, TRY(supervisor::Streams::make({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})))
      .run({command.command, command.variables, command.directory}, context.caller);
}

}  // namespace

void declare_exec(Syntax& syntax) {
  auto& command = syntax.runs<ExecCommand>(execute);
  syntax.positional("ID", command.id, kIdHelp);
  syntax.option("--env", "NAME=VALUE", command.variables, "Set a variable for this command");
  syntax.option("--cwd,--workdir", "DIR", command.directory, "Start here, not in the workspace");
  syntax.command_after_dashes(command.command,
                              "usage: sandboxctl exec [OPTIONS] ID -- COMMAND...   (see sandboxctl exec --help)");
  syntax.footer("The command follows `--`:\n  sandboxctl exec last -- sh");
}

}  // namespace sandboxctl::cli
