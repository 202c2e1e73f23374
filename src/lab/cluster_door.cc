#include "lab/cluster_door.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <list>

#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "base/random.h"
#include "base/text.h"
#include "supervisor/writable_grants.h"
#include "tiers/kubernetes.h"

namespace sandboxctl::lab {
namespace {

constexpr size_t kMaxDoorFrame = 65536;
constexpr size_t kMaxStowedBytes = size_t{16} << 20;

/// For all the helpers together to delete their pods, once the lab has gone.
constexpr std::chrono::seconds kDeletionPatience{35};

struct AskLink {};
/// Without an error it comes with the link.
using DoorAnswer = std::optional<Error>;

Result<Environment> read_stowed(int stowed) {
  TRY(sys(lseek(stowed, 0, SEEK_SET), "read the caller's environment"));
  const std::string bytes = TRY(read_all(stowed, kMaxStowedBytes));
  Environment caller;
  for (const std::string& entry : TRY(wire::decode<std::vector<std::string>>(bytes))) {
    const size_t equals = entry.find('=');
    if (equals != std::string::npos) caller.set(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return caller;
}

void keep_door(Link lab, int stowed, const policy::Filesystem& files) {
  std::list<Process> helpers;
  const auto start_helper = [&]() -> Result<Fd> {
    const Environment caller = supervisor::WritableGrants(files).for_host_commands(TRY(read_stowed(stowed)));
    const std::string programs = TRY(programs_folder());
    FdPair link = TRY(make_socket_pair());
    helpers.push_back(TRY(tiers::start_kube_helper(programs, caller.entries(), link.second.get())));
    return std::move(link.first);
  };
  while (lab.receive<AskLink>()) {
    auto link = start_helper();
    if (!(link ? lab.send(DoorAnswer(), std::move(*link)) : lab.send(DoorAnswer(link.error())))) break;
  }
  const auto deadline = std::chrono::steady_clock::now() + kDeletionPatience;
  for (const Process& helper : helpers) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (!helper.ends_within(std::max(left, std::chrono::milliseconds(0)))) helper.kill_group();
  }
}

}  // namespace

Result<Fd> stow_environment(const Environment& caller) {
  Fd file = TRY(sys_fd(memfd_create("environment", 0), "make a file in memory"));
  TRY(write_all(file.get(), wire::encode(caller.entries())));
  return file;
}

Result<ClusterDoor> ClusterDoor::open(Fd stowed, const policy::Filesystem& files) {
  FdPair pair = TRY(make_socket_pair());
  const pid_t keeper = TRY(sys(fork(), "make a process"));
  if (keeper != 0) return ClusterDoor(Link(std::move(pair.first), kMaxDoorFrame), keeper);
  pair.first.close();
  keep_door(Link(std::move(pair.second), kMaxDoorFrame), stowed.get(), files);
  _exit(0);
}

Result<Fd> ClusterDoor::link_for_run() {
  TRY(link_.send(AskLink{}));
  auto answer = TRY(link_.receive<DoorAnswer>());
  if (answer.message) return Failure(*answer.message);
  if (!answer.descriptor) return fail("the link to sandboxctl-kube was lost", "raise `ulimit -n`");
  return std::move(answer.descriptor);
}

Result<std::vector<kube::Canary>> ClusterDoor::survey_canaries(const policy::Sandbox& sandbox) {
  const policy::Resources& resources = sandbox.resources;
  // A quota may refuse a pod that has no limits.
  kube::Order order{"verify-" + to_hex(random_bytes(8)), sandbox.tier == policy::Tier::kKata, sandbox.image,
                    resources.cpu_millis};
  if (resources.memory_mb) order.memory_bytes = *resources.memory_mb << 20;
  Link helper(TRY(link_for_run()), kube::kMaxHelperFrame);
  TRY(helper.send(order));
  kube::FromHelper said = TRY(helper.receive<kube::FromHelper>()).message;
  if (const auto* error = std::get_if<Error>(&said)) return Failure(*error);
  if (auto* admitted = std::get_if<kube::Admitted>(&said)) return std::move(admitted->canaries);
  return fail("sandboxctl-kube sent a message that was not asked for");
}

void ClusterDoor::close() {
  link_ = Link(Fd(), 0);
  uninterrupted([&] { return waitpid(keeper_, nullptr, 0); });
}

}  // namespace sandboxctl::lab
