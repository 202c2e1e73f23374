#include "tiers/microvm_helper.h"

#include <sched.h>
#include <sys/socket.h>

#include <csignal>

#include "base/path.h"
#include "base/thread.h"
#include "guest/helpers.h"
#include "guest/streams.h"
#include "tiers/host_rules.h"
#include "tiers/user_namespace.h"

namespace sandboxctl::tiers {

Result<MachineHelper> MachineHelper::start(const Host& host, const Cgroup& cgroup, std::string_view mode, int output,
                                           const std::vector<int>& ports, Rights rights) {
  FdPair link = TRY(make_socket_pair());
  static_assert(guest::kHelperLinkFd == 3 && guest::kHelperPortFd == 4);
  SpawnOptions options{.program = init_program(host),
                       .arguments = {"sandboxctl-init", std::string(mode)},
                       .descriptors = {-1, output, output, link.second.get()},
                       .directory = "/",
                       .namespaces = CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS};
  options.descriptors.insert(options.descriptors.end(), ports.begin(), ports.end());
  if (rights == Rights::kOwnUser) options.namespaces |= CLONE_NEWUSER;
  if (rights == Rights::kOwnUser && mode == guest::kKeeperMode) options.namespaces |= CLONE_NEWNS;
  cgroup.place(options);
  auto process = Process::spawn(options);
  Result<> made = process ? Result<>() : Failure(process.error());
  if (made && rights == Rights::kOwnUser) made = map_sandbox_user(*process, host.sandbox_id);
  if (!made)
    return Failure(explain_refusal(made.error(), read_namespace_rules(), join_path(host.programs, "sandboxctl")));
  return MachineHelper{std::move(*process), Link(std::move(link.first), guest::kMaxControlFrame)};
}

std::string init_program(const Host& host) { return join_path(host.programs, "sandboxctl-init"); }

Result<> JoinedSockets::join(Fd one, Fd other) {
  sockets_ = {std::move(one), std::move(other)};
  for (size_t side = 0; side < pumps_.size(); ++side) {
    pumps_[side] = TRY(start_thread<std::jthread>([from = sockets_[side].get(), to = sockets_[1 - side].get()] {
      guest::pump(from, to);
      shutdown(to, SHUT_WR);
    }));
  }
  return {};
}

void JoinedSockets::close() const {
  for (const Fd& socket : sockets_) shutdown(socket.get(), SHUT_RDWR);
}

Error from_guest(const Error& said) {
  constexpr size_t kMaxText = 500;
  return {said.message.substr(0, kMaxText), said.remedy.substr(0, kMaxText), said.errnum == ENOMEM ? ENOMEM : 0};
}

}  // namespace sandboxctl::tiers
