// sandboxctl-server: what `sandboxctl serve` and `sandboxctl keys` execute, and the supervisor of each served sandbox.

#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "manager/hosted.h"
#include "manager/log.h"
#include "manager/server.h"
#include "oversight/requests.h"
#include "replicas/replicas.h"
#include "serve/arguments.h"
#include "serve/keys_command.h"
#include "signed_urls/signed_urls.h"
#include "supervisor/keeper.h"

namespace sandboxctl::serve {
namespace {

constexpr int kUsageStatus = 2;

/// What the front may ask, besides the life of sandboxes.
void add_requests(manager::Manager& manager) {
  oversight::add_requests(manager);
  signed_urls::add_requests(manager);
}

Result<> carry_out(const Command& command, const Environment& caller, const Clock& clock) {
  if (const auto* help = std::get_if<ShowHelp>(&command)) return write_all(STDOUT_FILENO, help->text);
  if (const auto* keys = std::get_if<KeysCommand>(&command)) return execute(*keys, caller, clock);
  return manager::serve(std::get<manager::Options>(command), caller, clock, add_requests, replicas::join_replicas);
}

int run_program(std::string_view name, const std::vector<std::string>& words) {
  // This process holds root secrets: no core dump, and no reading of its memory by the user's other programs.
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  const Environment caller = Environment::of_this_process();
  const SystemClock clock;
  if (name == supervisor::kKeeperName) return supervisor::keep(words, caller, clock) ? 0 : 1;
  if (name == manager::hosted::kProgramName) return manager::hosted::supervise(caller, clock) ? 0 : 1;

  const auto command = parse_arguments(words);
  const Result<> done = command ? carry_out(*command, caller, clock) : Failure(command.error());
  manager::log_if_failed("", done);
  return done ? 0 : command ? 1 : kUsageStatus;
}

}  // namespace
}  // namespace sandboxctl::serve

int main(int argc, char** argv) {
  return sandboxctl::serve::run_program(argc > 0 ? argv[0] : "", {argv + std::min(argc, 1), argv + argc});
}
