#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "base/text.h"
#include "confine/privileges.h"
#include "lab/site.h"
#include "tiers/host_rules.h"

namespace sandboxctl::lab {
namespace {

constexpr int kLabNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;

struct IdMaps {
  std::string users;
  std::string groups;
  bool is_single;
};

/// Every id that this process has, as itself.
Result<std::string> identity_map(const char* own_map) {
  const std::string text = TRY(read_file(AT_FDCWD, own_map, 65536));
  std::string map;
  for (const std::string_view line : split(text, '\n')) {
    auto fields = split(line, ' ');
    std::erase(fields, "");
    if (fields.size() == 3) map += strf("{0} {0} {1}\n", fields[0], fields[2]);
  }
  return map;
}

/// Root keeps all ids, so that its runs take ids of their own as they do outside. Anyone else has one, and that is not
/// 0: sandboxctl would take it for the host's root.
Result<IdMaps> choose_id_maps() {
  if (confine::is_host_root()) {
    std::string users = TRY(identity_map("/proc/self/uid_map"));
    std::string groups = TRY(identity_map("/proc/self/gid_map"));
    return IdMaps{std::move(users), std::move(groups), false};
  }
  const auto single = [](uint32_t id) { return strf("{} {} 1\n", id == 0 ? 1000 : id, id); };
  return IdMaps{single(geteuid()), single(getegid()), true};
}

Result<> write_maps(pid_t process, const IdMaps& maps) {
  if (maps.is_single) TRY(write_control(AT_FDCWD, strf("/proc/{}/setgroups", process), "deny"));
  TRY(write_control(AT_FDCWD, strf("/proc/{}/uid_map", process), maps.users));
  return write_control(AT_FDCWD, strf("/proc/{}/gid_map", process), maps.groups);
}

Result<int> await_child(pid_t child) {
  int status = 0;
  TRY(sys(uninterrupted([&] { return waitpid(child, &status, 0); }), "wait for the lab"));
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  return fail("the lab " + ExitStatus{.signal = WTERMSIG(status)}.describe());
}

/// Only a process that stays outside may map more than one id.
Result<> unshare_and_map() {
  const IdMaps maps = TRY(choose_id_maps());
  FdPair moved = TRY(make_pipe());
  const pid_t self = getpid();
  const pid_t mapper = TRY(sys(fork(), "make a process"));
  if (mapper == 0) {
    moved.second.close();
    if (read_all(moved.first.get(), 1).value_or("").empty()) _exit(0);
    const auto written = write_maps(self, maps);
    _exit(written ? 0 : std::max(written.error().errnum, 1));
  }
  const auto unshared = [&]() -> Result<> {
    TRY(sys(unshare(kLabNamespaces), "make the lab's namespaces"));
    return write_all(moved.second.get(), "x");
  }();
  moved.second.close();
  const int errnum = TRY(await_child(mapper));
  TRY(unshared);
  return errnum == 0 ? Result<>() : fail_errno(errnum, "map the lab's ids");
}

}  // namespace

Result<std::optional<int>> enter_lab(const Site& site) {
  const tiers::NamespaceRules rules = tiers::read_namespace_rules();
  const std::string program = TRY(sibling_program("sandboxctl"));
  const auto explained = [&](const Error& error) { return Failure(tiers::explain_refusal(error, rules, program)); };
  if (const auto entered = unshare_and_map(); !entered) return explained(entered.error());

  FdPair alive = TRY(make_pipe());
  const pid_t child = TRY(sys(fork(), "start the lab"));
  if (child != 0) return std::optional(TRY(await_child(child)));
  alive.second.close();
  TRY(sys(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the lab to its caller"));
  if (pollfd gone{.fd = alive.first.get()}; poll(&gone, 1, 0) != 0) _exit(1);
  umask(0);
  if (const auto built = build_lab_root(site); !built) return explained(built.error());
  umask(022);
  TRY(build_lab_network());
  return std::optional<int>();
}

}  // namespace sandboxctl::lab
