// sandboxctl-relay: the confined process that joins a replica of `sandboxctl serve` to the others.

#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "relay/protocol.h"
#include "relay/relay.h"

int main() {
  using namespace sandboxctl;
  CHECK(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  Link manager(Fd(relay::kManagerFd), relay::kMaxFrame);
  const auto served = relay::serve(manager, Fd(relay::kListenerFd));
  if (served) _exit(0);  // Confined, it could not run every library's own ending.
  if (manager.send(relay::FromRelay(served.error()))) return 1;
  std::ignore = write_all(STDERR_FILENO, "sandboxctl-relay is started by `sandboxctl serve`\n");
  return 2;
}
