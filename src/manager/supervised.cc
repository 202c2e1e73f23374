#include "manager/supervised.h"

#include <csignal>

#include "base/program.h"
#include "kube/variables.h"

namespace sandboxctl::manager {

policy::Tier Launcher::tier_for(const Template& chosen) const {
  const auto strength = [](policy::Tier tier) { return std::pair(has_own_kernel(tier), tier); };
  const policy::Sandbox& asked = chosen.policy.sandbox;
  // In the order that min_tier has, a pod is above gVisor.
  const policy::Tier stronger = strength(options.tier) > strength(asked.tier) ? options.tier : asked.tier;
  if (stronger == policy::Tier::kMicrovm && asked.min_tier == policy::Tier::kKubernetes) return policy::Tier::kKata;
  return std::max(stronger, asked.min_tier);
}

Environment Launcher::environment_for(const std::string& tenant) const {
  Environment marked = environment;
  if (!replica.empty()) {
    const std::string others = environment.get(kube::kLabelsVariable).value_or("");
    marked.set(kube::kLabelsVariable, strf("{}={},{}", kube::kReplicaLabel, replica, others));
  }
  if (const auto found = options.tenant_classes.find(tenant); found != options.tenant_classes.end()) {
    marked.set(kube::kPriorityClassVariable, found->second);
  }
  return marked;
}

hosted::Launch Launcher::plan(const std::string& tenant, const Template& chosen) const {
  return {.template_name = chosen.name,
          .policy_file = chosen.policy.file,
          .policy_hash = chosen.policy.hash,
          .tenant = tenant,
          .tier = tier_for(chosen),
          .waivers = options.allow_unenforced,
          .allow_emulation = options.allow_emulation,
          .open_files = open_files};
}

Result<std::unique_ptr<Supervised>> Supervised::start(const Launcher& launcher, hosted::Launch launch) {
  FdPair link = TRY(make_socket_pair());
  Process process = TRY(Process::spawn({.program = kOwnProgram,
                                        .arguments = {std::string(hosted::kProgramName)},
                                        .environment = launcher.environment_for(launch.tenant).entries(),
                                        .descriptors = {-1, -1, -1, link.second.get(), launcher.lock}}));
  std::unique_ptr<Supervised> made(new Supervised(launcher.poller, std::move(process), std::move(link.first)));
  Supervised* const self = made.get();
  // What finds the turn over is reported again by the next dispatch.
  TRY(launcher.poller.watch(self->link_.fd(), EPOLLIN, [self, &turn = launcher.turn](uint32_t) -> Result<> {
    self->flush();
    if (turn.has_time()) self->hear();
    return {};
  }));
  TRY(launcher.poller.watch(self->process_.pidfd(), EPOLLIN, [self, &turn = launcher.turn](uint32_t) -> Result<> {
    if (turn.has_time()) self->conclude();
    return {};
  }));
  made->tell(std::move(launch));
  return made;
}

Supervised::~Supervised() {
  poller_.forget(link_.fd());
  poller_.forget(process_.pidfd());
}

void Supervised::kill() const { process_.send_signal(SIGKILL); }

void Supervised::tell(const hosted::ToHost& message, Fd descriptor) {
  link_.queue(message, std::move(descriptor));
  flush();
}

// What fails here fails because the process has gone, which its pidfd reports.
void Supervised::flush() {
  const bool needs_room = link_.flush() && is_behind();
  if (needs_room == std::exchange(awaits_room_, needs_room)) return;
  std::ignore = poller_.change(link_.fd(), needs_room ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void Supervised::hear() {
  for (;;) {
    auto received = link_.try_receive<hosted::FromHost>();
    if (!received) return poller_.forget(link_.fd());
    if (!*received) return;
    hosted::FromHost& message = (*received)->message;
    const Handlers handlers = handlers_;  // One may replace them.
    if (auto* built = std::get_if<hosted::Built>(&message)) {
      run_ = std::move(built->run);
      workspace_folder_ = std::make_shared<Fd>(std::move((*received)->descriptor));
      if (handlers.on_built) handlers.on_built();
    } else if (auto* over = std::get_if<hosted::Over>(&message)) {
      over_ = std::move(*over);
    } else if (const auto* refused = std::get_if<hosted::NotPaused>(&message)) {
      if (handlers.on_not_paused) handlers.on_not_paused(refused->why);
    } else if (handlers.on_serving) {
      handlers.on_serving();
    }
  }
}

void Supervised::conclude() {
  hear();
  poller_.forget(process_.pidfd());
  const ExitStatus status = process_.wait();
  const hosted::Over over = over_.value_or(hosted::Over{.error = Error{"its supervisor " + status.describe()}});
  if (const auto on_over = std::move(handlers_.on_over)) on_over(over);
}

}  // namespace sandboxctl::manager
