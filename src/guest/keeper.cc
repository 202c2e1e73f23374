#include <poll.h>
#include <sys/mount.h>
#include <unistd.h>

#include <array>

#include "base/beneath.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "confine/landlock.h"
#include "confine/privileges.h"
#include "guest/helpers.h"
#include "init/mount.h"

namespace sandboxctl::guest {
namespace {

Result<Fd> take_shown(const Shown& shown, Link& supervisor) {
  if (shown.use == Shown::Use::kPassedDevices) return init::receive_tree(supervisor);
  Fd tree = TRY(init::copy_tree(TRY(open_at(AT_FDCWD, shown.source, O_PATH)).get()));
  if (shown.use == Shown::Use::kDevice) {
    TRY(init::add_attributes(tree.get(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID));
  } else {
    TRY(init::restrict_tree(tree.get(), init::Writable{shown.use == Shown::Use::kWrite}));
  }
  return tree;
}

Result<> show_at(int root, int tree, const std::string& target) {
  auto place = open_beneath(root, target.substr(1), O_PATH);
  if (!place && S_ISDIR(TRY(stat_of(tree)).st_mode)) {
    place = make_folders_beneath(root, target);
  } else if (!place) {
    const Fd parent = TRY(make_folders_beneath(root, parent_path(target)));
    place = open_beneath(parent.get(), last_component(target), O_RDONLY | O_CREAT | O_EXCL, 0644);
  }
  return init::attach(tree, TRY(std::move(place)).get());
}

/// Leaves this process with a root that holds only what is shown, no capability, and a Landlock domain that agrees.
Result<> confine_for_monitor(const KeeperPlan& plan, Link& supervisor) {
  using Access = confine::Landlock::Access;
  TRY(sys(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private"));
  // Before the change of user, who under root could not reach the state directory.
  std::vector<Fd> trees;
  trees.reserve(plan.shown.size());
  for (const Shown& shown : plan.shown) trees.push_back(TRY(take_shown(shown, supervisor)));
  TRY(confine::become_user(channel::kSandboxUser));
  umask(022);
  TRY(write_control(AT_FDCWD, "/proc/sys/user/max_user_namespaces", "0"));

  const Fd root = TRY(init::make_file_system("tmpfs", {{"size", "65536"}, {"mode", "755"}}, MOUNT_ATTR_NODEV));
  TRY(init::attach(root.get(), TRY(open_at(AT_FDCWD, "/", O_PATH)).get()));
  confine::Landlock rights = TRY(confine::Landlock::make());
  for (size_t index = 0; index < trees.size(); ++index) {
    const Shown& shown = plan.shown[index];
    TRY(show_at(root.get(), trees[index].get(), shown.target));
    TRY(rights.allow(trees[index].get(), shown.use == Shown::Use::kRead ? Access::kReadAndRun : Access::kUseExisting));
  }
  for (const auto& [path, target] : plan.links) {
    TRY(sys(symlinkat(target.c_str(), root.get(), path.substr(1).c_str()), "make the link {}", path));
  }
  TRY(init::add_attributes(root.get(), MOUNT_ATTR_RDONLY));
  TRY(init::enter_root(root.get()));
  TRY(confine::lower_limit(RLIMIT_FSIZE, plan.max_file_bytes));
  TRY(confine::drop_privileges());
  return rights.enforce();
}

Result<ExitStatus> keep_monitor() {
  Link supervisor(Fd(kHelperLinkFd), channel::kMaxSetUpFrame);
  const KeeperPlan plan = TRY(supervisor.receive<KeeperPlan>()).message;
  if (!plan.jails_itself) TRY(confine_for_monitor(plan, supervisor));

  SpawnOptions options{.program = plan.command.at(0), .arguments = plan.command, .descriptors = {0, 1, 2}};
  std::vector<Fd> ports;
  for (int port = kHelperPortFd; ports.size() < plan.descriptors; ++port) {
    options.descriptors.push_back(ports.emplace_back(port).get());
  }
  Process monitor = TRY(Process::spawn(options));
  ports.clear();
  if (plan.jails_itself) TRY(confine::drop_privileges());

  std::array<pollfd, 2> ends{{{monitor.pidfd(), POLLIN}, {supervisor.fd(), POLLIN}}};
  TRY(sys(uninterrupted([&] { return poll(ends.data(), ends.size(), -1); }), "wait for the monitor"));
  // Not by a signal, which this process may have no right to send: the end of PID 1 kills the monitor.
  if (ends[0].revents == 0) _exit(1);
  return monitor.wait();
}

}  // namespace

int run_keeper() {
  const auto ended = keep_monitor();
  if (ended) return ended->as_shell_status();
  std::ignore = write_all(STDERR_FILENO, ended.error().message + "\n");
  return 1;
}

}  // namespace sandboxctl::guest
