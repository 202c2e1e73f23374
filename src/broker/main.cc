// sandboxctl-broker: one for each run. It parses what the sandbox and the upstreams send, and so holds the least.

#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "broker/broker.h"
#include "broker/confinement.h"
#include "broker/minter.h"
#include "mint/protocol.h"

namespace sandboxctl::broker {
namespace {

/// The supervisor has no OpenSSL to do this with.
Result<> make_authority_once(Link& supervisor) {
  auto made = certificates::make_authority(TRY(supervisor.receive<std::chrono::seconds>()).message);
  return supervisor.send(made ? AuthorityMade(*std::move(made)) : AuthorityMade(made.error()));
}

}  // namespace
}  // namespace sandboxctl::broker

int main(int argc, char** argv) {
  using namespace sandboxctl;
  // At once, since the first message holds the certificate authority's key.
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  Link supervisor(Fd(broker::kSupervisorFd), broker::kMaxFrameToBroker);
  if (argc == 2 && argv[1] == mint::kMinterFlag) _exit(broker::mint_once(supervisor) ? 0 : 1);
  if (argc == 2 && argv[1] == mint::kWebhookFlag) _exit(broker::call_webhook_once(supervisor) ? 0 : 1);
  if (argc == 2 && argv[1] == broker::kAuthorityFlag) _exit(broker::make_authority_once(supervisor) ? 0 : 1);
  auto config = supervisor.receive<broker::Config>();
  if (!config || !config->descriptor) {
    std::ignore = write_all(STDERR_FILENO, "sandboxctl-broker is started by `sandboxctl run`\n");
    return 2;
  }
  if (const auto confined = broker::confine_broker(config->message); !confined) {
    std::ignore = supervisor.send(broker::FromBroker(broker::Finished{.error = confined.error()}));
    return 1;
  }
  const SystemClock clock;
  broker::Broker broker(std::move(config->message), supervisor, config->descriptor.get(), clock);
  const auto said = supervisor.send(broker::FromBroker(broker.serve(Fd(broker::kChannelFd))));
  _exit(said ? 0 : 1);  // The supervisor is waiting, and the kernel frees everything faster.
}
