#pragma once

#include "base/link.h"
#include "tiers/cgroup.h"
#include "tiers/lent_folder.h"
#include "tiers/tier.h"
#include "workspace/scratch.h"

namespace sandboxctl::tiers {

/// The container tier: init in new namespaces on the host's kernel. This side makes the cgroup and the process, and
/// hands over a plan; init builds the rest around itself (init/container.cc).
class Container : public Sandbox {
 public:
  explicit Container(Host host) : host_(std::move(host)) {}

  std::vector<Unenforceable> reserve(const policy::Policy& policy) override;
  Result<> get_ready(int channel) override;
  Result<channel::ContainerReady> launch(const Spec& spec, Fd channel) override;
  Result<std::unique_ptr<Companion>> launch_companion(const Spec& spec, Fd channel) override;
  std::vector<std::string> limits_hit() const override { return cgroup().limits_hit(); }
  void kill() override;
  void await_death() override;
  Error cause_of_loss() override;

 protected:
  /// For a tier that builds on this one: init's command line, and what it is sent after the plan.
  virtual std::vector<std::string> init_arguments() const { return {"sandboxctl-init"}; }
  virtual void follow_plan(const channel::ContainerPlan& /*plan*/, Link& /*init*/) const {}

 private:
  Result<> start_init(int channel);
  Result<channel::HostTree> make_workspace_folder();
  Result<channel::ContainerPlan> make_plan(const Spec& spec);
  Result<> send_plan(channel::ContainerPlan plan);
  Result<channel::ContainerReady> await_ready(const Spec& spec, ptrdiff_t fills);
  Error explained(Error error) const;

  const Cgroup& cgroup() const { return first_ != nullptr ? first_->cgroup_ : cgroup_; }

  Host host_;
  const Container* first_ = nullptr;  // For a companion: the sandbox whose workspace and limits it shares.
  std::optional<LentFolder> lent_workspace_;
  // In this order, so that init is gone before what it used is removed.
  std::optional<workspace::Scratch> scratch_;
  Cgroup cgroup_;
  std::optional<Process> init_;
  std::optional<Link> link_;
};

}  // namespace sandboxctl::tiers
