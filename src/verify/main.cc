// sandboxctl-verify, which `sandboxctl verify` executes.

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"
#include "verify/verify.h"

namespace sandboxctl::verify {
namespace {

constexpr const char* kStowedVariable = "SANDBOXCTL_VERIFY_STOWED";

/// The lab's controls search every process's environment, this one's too. So it starts again with only what it needs,
/// and none of the caller's secrets is ever in the lab. It then gives the file in which the whole was stowed.
Result<Fd> shed_environment(const Environment& caller, char** words) {
  Environment needed;
  for (const char* name :
       {"PATH", "HOME", "SANDBOXCTL_HOME", "SANDBOXCTL_GUEST", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"}) {
    if (const auto value = caller.get(name)) needed.set(name, *value);
  }
  if (const auto number = parse_integer<int>(caller.get(kStowedVariable).value_or(""))) {
    needed.set(kStowedVariable, strf("{}", *number));
    if (needed.entries() == caller.entries() && fcntl(*number, F_GET_SEALS) >= 0) return Fd(*number);
  }
  const Fd stowed = TRY(lab::stow_environment(caller));
  needed.set(kStowedVariable, strf("{}", stowed.get()));
  execve(kOwnProgram, words, c_strings(needed.entries()).data());
  return fail_errno(errno, "start sandboxctl-verify again");
}

int run_program(int count, char** words) {
  const auto options = parse_options({words + std::min(count, 1), words + count});
  if (!options) {
    complain(options.error());
    return kUsageStatus;
  }
  if (options->help) return write_all(STDOUT_FILENO, usage()) ? 0 : 1;
  const auto status = [&]() -> Result<int> {
    const Environment caller = Environment::of_this_process();
    Fd stowed = TRY(shed_environment(caller, words));
    CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR && std::signal(SIGCHLD, SIG_DFL) != SIG_ERR);
    return run_verify(*options, caller, std::move(stowed));
  }();
  if (!status) complain(status.error());
  return status.value_or(1);
}

}  // namespace
}  // namespace sandboxctl::verify

// The mocks' threads are still serving, so nothing static may be destroyed.
int main(int argc, char** argv) { _exit(sandboxctl::verify::run_program(argc, argv)); }
