#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/output.h"
#include "supervisor/keeper.h"
#include "supervisor/outcome.h"

namespace sandboxctl::cli {
namespace {

Result<> prepare_process() {
  // If 0, 1 or 2 were closed, the next file opened would stand in for it, and a sandbox would read or write that.
  for (int fd = 0; fd <= 2; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) TRY(sys(open("/dev/null", O_RDWR), "open /dev/null"));
  }
  // This process holds root secrets: no core dump, and no reading of its memory by the user's other programs.
  TRY(sys(prctl(PR_SET_DUMPABLE, 0), "forbid core dumps"));
  // A caller that ignores SIGCHLD passes that on, and it would discard our children's exit statuses.
  CHECK(std::signal(SIGCHLD, SIG_DFL) != SIG_ERR);
  return {};
}

int run_program(const std::vector<std::string>& words) {
  // These two exit with their command's status, so their own failures must not look like one.
  const bool is_run = !words.empty() && (words[0] == "run" || words[0] == "exec");
  const auto command = Syntax::parse(words, declare_program);
  if (!command) {
    report(command.error());
    return is_run ? supervisor::kStatusSetUpFailed : kUsageStatus;
  }
  const Environment caller = Environment::of_this_process();
  const SystemClock clock;
  const auto status = [&]() -> Result<int> {
    TRY(prepare_process());
    return (*command)(Context{caller, clock});
  }();
  if (status) return *status;
  report(status.error());
  return is_run ? supervisor::kStatusSetUpFailed : 1;
}

}  // namespace
}  // namespace sandboxctl::cli

int main(int argc, char** argv) {
  using namespace sandboxctl;
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (argc > 0 && argv[0] == supervisor::kKeeperName) {
    return supervisor::keep(words, Environment::of_this_process(), SystemClock()) ? 0 : 1;
  }
  return cli::run_program(words);
}
