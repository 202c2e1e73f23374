// sandboxctl-kube: one for each run on the kubernetes and kata tiers. It makes the pod, and carries its ports.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "kube/pod_life.h"
#include "kube/talker.h"

namespace sandboxctl::kube {
namespace {

struct PodErrand {
  Order order;
  Settings settings;
};

Result<> take_order(Link& supervisor) {
  const Environment caller = Environment::of_this_process();
  Order order = TRY(supervisor.receive<Order>()).message;
  Access access = TRY(find_access(caller));
  Settings settings = TRY(read_settings(caller, order, access.usual_namespace));
  return run_talker(std::move(access), wire::encode(PodErrand{std::move(order), std::move(settings)}), supervisor);
}

Result<> talk(Link& supervisor) {
  const auto talker = TRY(Talker::open());
  const PodErrand errand = TRY(wire::decode<PodErrand>(talker->errand()));
  live_with_pod(talker->loop(), talker->api(), errand.order, errand.settings, supervisor);
  _exit(0);  // Confined, it could not run every library's own ending.
}

}  // namespace
}  // namespace sandboxctl::kube

int main(int argc, char** argv) {
  using namespace sandboxctl;
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  Link supervisor(Fd(kube::kSupervisorLinkFd), kube::kMaxHelperFrame);
  const auto served = argc == 2 && argv[1] == kube::kTalkerMode ? kube::talk(supervisor) : kube::take_order(supervisor);
  if (served) return 0;
  if (supervisor.send(kube::FromHelper(served.error()))) return 1;
  std::ignore = write_all(STDERR_FILENO, "sandboxctl-kube is started by `sandboxctl run`\n");
  return 2;
}
