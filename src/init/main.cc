// sandboxctl-init: PID 1 of a sandbox. It holds no secret, and takes no variable.
// A copy of it is also the workload's `sandbox-mcp`.

#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/path.h"
#include "channel/gvisor_plan.h"
#include "guest/modes.h"
#include "init/container.h"
#include "init/gvisor.h"
#include "init/gvisor_host.h"
#include "init/mcp_relay.h"

int main(int argc, char** argv) {
  using namespace sandboxctl;
  if (argc > 0 && last_component(argv[0]) == "sandbox-mcp") return init::relay_mcp({argv, static_cast<size_t>(argc)});
  if (getpid() != 1) {
    std::ignore = write_all(STDERR_FILENO, "sandboxctl-init is started by `sandboxctl run`, inside a sandbox\n");
    return 2;
  }
  if (const auto status = guest::run_mode({argv + std::min(argc, 1), argv + argc})) return *status;
  Link supervisor(Fd(channel::kSetUpLinkFd), channel::kMaxSetUpFrame);
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == channel::kIdleMode) return supervisor.receive<channel::ContainerPlan>() ? 1 : 0;
  if (mode == channel::kGvisorHostMode && argc == 3) {
    const auto ended = init::host_gvisor(supervisor, argv[2]);
    if (!ended) std::ignore = supervisor.send(channel::SetUpReport(ended.error()));
    return 1;
  }
  // Linux spares a namespace's first process the signals that it does not handle, but gVisor does not.
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  auto surroundings =
      mode == channel::kGvisorInsideMode ? init::set_up_under_gvisor(supervisor) : init::set_up_container(supervisor);
  if (!surroundings) {
    std::ignore = supervisor.send(channel::SetUpReport(surroundings.error()));
    return 1;
  }
  if (!supervisor.send(channel::SetUpReport(init::readiness(surroundings->labels)))) return 1;

  // The session ends only by an error. Usually that is the host closing the channel, and then nobody reads this.
  const auto ended = init::run_session(std::move(*surroundings), Fd(channel::kChannelFd), supervisor.fd());
  if (!ended && ended.error().errnum != EPIPE) std::ignore = supervisor.send(channel::SetUpReport(ended.error()));
  return 1;
}
