#pragma once

#include "tiers/container.h"

namespace sandboxctl::tiers {

/// The gVisor tier: the container tier's namespaces, cgroups and files, with runsc in place of the command. So files
/// behave alike by construction, and whatever gets out of gVisor is still in a container. See init/gvisor_host.h.
class Gvisor final : public Container {
 public:
  /// Fails, with the install command, if there is no usable runsc.
  static Result<std::unique_ptr<Sandbox>> make(Host host);
  Gvisor(Host host, std::string runsc) : Container(std::move(host)), runsc_(std::move(runsc)) {}

  std::vector<Unenforceable> reserve(const policy::Policy& policy) override;
  Error cause_of_loss() override;

 private:
  std::vector<std::string> init_arguments() const override;
  void follow_plan(const channel::ContainerPlan& plan, Link& init) const override;

  std::string runsc_;
};

}  // namespace sandboxctl::tiers
