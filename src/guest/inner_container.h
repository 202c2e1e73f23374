#pragma once

#include "base/link.h"
#include "base/process.h"
#include "channel/container_plan.h"

namespace sandboxctl::guest {

/// An ordinary container in the guest. Destroying the object kills all in it, and waits until none is left.
class InnerContainer {
 public:
  /// What every container of a machine is started with. Both are borrowed.
  struct Means {
    int program;
    int cgroup;
  };

  /// Starts init with its end of the channel. Each HostTree of the plan needs only its path.
  static Result<InnerContainer> start(Means means, channel::ContainerPlan plan, Fd channel);

  const channel::ContainerReady& ready() const { return ready_; }

  /// Readable once init has gone.
  int ended() const { return init_.pidfd(); }
  Error cause_of_loss();

 private:
  InnerContainer(Process init, Link link, int cgroup)
      : init_(std::move(init)), link_(std::move(link)), cgroup_(cgroup) {}

  Process init_;
  Link link_;
  int cgroup_;
  channel::ContainerReady ready_;
};

}  // namespace sandboxctl::guest
