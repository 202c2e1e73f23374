// sandboxctl mcp serve

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "cli/commands.h"
#include "cli/run.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "confine/seccomp.h"
#include "confine/spare_ids.h"
#include "mcp_serve/stdio.h"
#include "supervisor/attendance.h"

namespace sandboxctl::cli {
namespace {

struct McpServeCommand {
  RunCommand run;  ///< With no command.
};

/// The process that `mcp serve` starts to speak to its client.
struct McpFrontCommand {};

constexpr int kFrontsLinkFd = 3;

/// How long the front has to tell its client of the sandbox's end.
constexpr std::chrono::seconds kFrontPatience{3};

Result<> confine_front() {
  const confine::Landlock no_files = TRY(confine::Landlock::make());
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  const uint32_t own_id = confine::spare_ids_of(getpid()).first;
  TRY(confine::drop_privileges(confine::is_host_root() ? std::optional(own_id) : std::nullopt));
  TRY(no_files.enforce());
  return confine::apply_filter(confine::Filter::kMcpFront);
}

// This process is the run's supervisor, and holds its root secrets. All that the client or the sandbox writes is read
// by the front, which is executed afresh with no environment.
Result<int> execute(const McpServeCommand& command, const Context& context) {
  FdPair link = TRY(make_socket_pair());
  Process front = TRY(Process::spawn({.program = kOwnProgram,
                                      .arguments = {"sandboxctl-mcp-front", "mcp", "front"},
                                      .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, link.second.get()}}));
  link.second.close();
  const Fd null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) TRY(sys(dup2(null.get(), fd), "let go of the client's streams"));

  supervisor::Attendance attendance{.guest = std::move(link.first)};
  Result<int> status = run_attended(command.run, context, attendance);
  attendance.guest.close();
  attendance.answer_waiting();
  const ExitStatus served = front.ends_within(kFrontPatience) ? front.wait() : ExitStatus{};
  if (served.signal != 0) return fail("the process that spoke to the client " + served.describe());
  if (!status) return status;
  return *status == 0 && served.code == 0 ? 0 : 1;
}

Result<int> execute(const McpFrontCommand& /*command*/, const Context& /*context*/) {
  if (const auto link = stat_of(kFrontsLinkFd); !link || !S_ISSOCK(link->st_mode)) {
    return fail("`mcp front` is started by `sandboxctl mcp serve`");
  }
  TRY(confine_front());
  TRY(mcp_serve::serve_on_stdio(Fd(kFrontsLinkFd), STDIN_FILENO, STDOUT_FILENO));
  return 0;
}

}  // namespace

void declare_mcp_serve(Syntax& syntax) { declare_sandbox_options(syntax, syntax.runs<McpServeCommand>(execute).run); }

void declare_mcp_front(Syntax& syntax) { syntax.runs<McpFrontCommand>(execute); }

}  // namespace sandboxctl::cli
