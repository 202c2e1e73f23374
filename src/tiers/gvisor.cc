#include "tiers/gvisor.h"

#include <algorithm>

#include "tiers/runsc.h"

namespace sandboxctl::tiers {

Result<std::unique_ptr<Sandbox>> Gvisor::make(Host host) {
  std::string runsc = TRY(find_runsc(host.caller, host.state));
  return std::make_unique<Gvisor>(std::move(host), std::move(runsc));
}

std::vector<Unenforceable> Gvisor::reserve(const policy::Policy& policy) {
  // The host would count gVisor's own threads. With no such cgroup, the plan has init set the limit inside.
  policy::Policy on_host = policy;
  on_host.sandbox.resources.pids_max.reset();
  auto missing = Container::reserve(on_host);

  for (const policy::Label& label : policy.filesystem.labels) {
    const auto glob = std::ranges::find_if(label.globs, channel::is_gvisors_own);
    if (glob == label.globs.end()) continue;
    missing.push_back({"filesystem.labels",
                       {strf("{}: gVisor makes {} itself, so no watch sees it read", label.origin, *glob),
                        "deny that path instead"}});
  }
  return missing;
}

Error Gvisor::cause_of_loss() {
  Error cause = Container::cause_of_loss();
  if (std::ranges::count(limits_hit(), "memory_mb") == 0) return cause;
  return {"the sandbox ran out of memory, and the kernel killed gVisor", "raise sandbox.resources.memory_mb", ENOMEM};
}

std::vector<std::string> Gvisor::init_arguments() const {
  return {"sandboxctl-init", std::string(channel::kGvisorHostMode), runsc_};
}

void Gvisor::follow_plan(const channel::ContainerPlan& plan, Link& init) const { init.queue(plan_runsc(plan)); }

}  // namespace sandboxctl::tiers
