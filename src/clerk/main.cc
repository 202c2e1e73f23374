// sandboxctl-clerk: keeps the records and the lease of a replica of `sandboxctl serve` in the Kubernetes API.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "clerk/desk.h"
#include "clerk/protocol.h"
#include "kube/settings.h"
#include "kube/talker.h"
#include "kube/variables.h"

namespace sandboxctl::clerk {
namespace {

Result<> log_in(Link& manager) {
  const Environment caller = Environment::of_this_process();
  if (!caller.get(kube::kRecordsVariable)) return fail(strf("{} is not set", kube::kRecordsVariable));
  kube::Access access = TRY(kube::find_access(caller));
  Namespaces namespaces;
  namespaces.records = TRY(kube::namespace_in(caller, kube::kRecordsVariable, ""));
  namespaces.pods = TRY(kube::namespace_in(caller, kube::kNamespaceVariable, access.usual_namespace));
  return kube::run_talker(std::move(access), wire::encode(namespaces), manager);
}

Result<> talk(Link& manager) {
  const auto talker = TRY(kube::Talker::open());
  std::ignore = take_orders(talker->api(), TRY(wire::decode<Namespaces>(talker->errand())), manager);
  _exit(0);  // Confined, it could not run every library's own ending.
}

}  // namespace
}  // namespace sandboxctl::clerk

int main(int argc, char** argv) {
  using namespace sandboxctl;
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  Link manager(Fd(clerk::kManagerFd), clerk::kMaxFrame);
  const auto served = argc == 2 && argv[1] == kube::kTalkerMode ? clerk::talk(manager) : clerk::log_in(manager);
  if (served) return 0;
  if (manager.send(clerk::Answer(served.error()))) return 1;
  std::ignore = write_all(STDERR_FILENO, "sandboxctl-clerk is started by `sandboxctl serve`\n");
  return 2;
}
