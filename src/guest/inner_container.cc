#include "guest/inner_container.h"

#include <sched.h>

#include "base/file.h"
#include "guest/inner_cgroup.h"

namespace sandboxctl::guest {
namespace {

Result<> identify_trees(channel::ContainerPlan& plan) {
  for (channel::Mount& mount : plan.mounts) {
    auto* tree = std::get_if<channel::HostTree>(&mount.source);
    if (tree == nullptr) continue;
    struct stat status{};
    TRY(sys(stat(tree->path.c_str(), &status), "find {} in the guest", mount.target));
    tree->device = status.st_dev;
    tree->inode = status.st_ino;
  }
  return {};
}

}  // namespace

Result<InnerContainer> InnerContainer::start(Means means, channel::ContainerPlan plan, Fd channel) {
  TRY(identify_trees(plan));
  FdPair link = TRY(make_socket_pair());
  Process init = TRY(Process::spawn({.program = "sandboxctl-init",
                                     .program_fd = means.program,
                                     .arguments = {"sandboxctl-init"},
                                     .descriptors = {-1, -1, -1, link.second.get(), channel.get()},
                                     .namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID,
                                     .cgroup = means.cgroup}));
  link.second.close();
  const std::string map = strf("{0} {0} 1\n", channel::kSandboxUser);
  for (const char* file : {"uid_map", "gid_map"})
    TRY(write_control(AT_FDCWD, strf("/proc/{}/{}", init.pid(), file), map));

  InnerContainer container(std::move(init), Link(std::move(link.first), kMaxControlFrame), means.cgroup);
  if (!container.link_.send(plan)) return Failure(container.cause_of_loss());
  const auto report = container.link_.receive<channel::SetUpReport>();
  if (!report) return Failure(container.cause_of_loss());
  if (const auto* error = std::get_if<Error>(&report->message)) return Failure(*error);
  container.ready_ = std::get<channel::ContainerReady>(report->message);  // The plan asks for nothing to be filled.
  return container;
}

Error InnerContainer::cause_of_loss() {
  const ExitStatus status = init_.wait();
  if (const auto said = link_.try_receive<channel::SetUpReport>(); said && *said) {
    if (const auto* error = std::get_if<Error>(&(*said)->message)) return *error;
  }
  if (!read_limits_hit(cgroup_).memory) return {"the sandbox's init " + status.describe()};
  return {"the sandbox ran out of memory, and the kernel killed its init", "raise sandbox.resources.memory_mb", ENOMEM};
}

}  // namespace sandboxctl::guest
