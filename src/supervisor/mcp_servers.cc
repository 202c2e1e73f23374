#include "supervisor/mcp_servers.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/word_list.h"
#include "channel/mcp_address.h"
#include "channel/traced_path.h"
#include "mcp/address.h"
#include "supervisor/network.h"
#include "supervisor/server_files.h"

namespace sandboxctl::supervisor {
namespace {

constexpr size_t kMaxRelayProgramBytes = size_t{32} << 20;

/// With `-m` or `-c`, Python looks for every module in the current folder first, and that is the agent's to write.
bool imports_from_its_folder(const std::vector<std::string>& command) {
  if (!last_component(command[0]).starts_with("python")) return false;
  for (size_t i = 1; i < command.size() && command[i].starts_with('-'); ++i) {
    const size_t option = command[i].find_first_of("mcWX");
    if (option == std::string::npos || command[i].starts_with("--")) continue;
    if (command[i][option] == 'm' || command[i][option] == 'c') return true;
    if (option + 1 == command[i].size()) ++i;
  }
  return false;
}

/// The policy as far as it furnishes a server: nothing of the agent's variables, files or placeholders.
policy::Policy policy_of_server(policy::Policy policy, const policy::McpReach& reach) {
  policy.sandbox.env = reach.env;
  policy.sandbox.files.clear();
  std::erase_if(policy.credentials.capabilities, [&](const policy::Capability& capability) {
    return std::ranges::count(reach.network.routes, capability.name, &policy::Route::capability) == 0;
  });
  return policy;
}

}  // namespace

Result<> McpServers::admit() {
  if (!policy_.mcp.servers.empty() && !surveys_) pins_ = TRY(policy::read_lock(policy_));
  return {};
}

std::vector<names::HostPattern> McpServers::credential_hosts() const {
  std::vector<names::HostPattern> hosts;
  for (const policy::McpReach& reach : policy_.mcp_reach) {
    for (const policy::Route& route : reach.network.routes) {
      if (!route.capability.empty()) hosts.push_back(route.host);
    }
  }
  return hosts;
}

// Only a file that exists can be made read-only inside.
Result<> McpServers::check_lock_out_of_reach(const tiers::Spec& agents) const {
  if (surveys_ || policy_.file.empty()) return {};
  const std::string lock = policy::lock_file_of(policy_.file);
  if (access(lock.c_str(), F_OK) == 0) return {};
  const std::string folder = TRY(channel::trace_path(parent_path(lock))).found.path;
  const auto exposes = [&](const tiers::Grant& grant) {
    return grant.writable && grant.source && path_beneath(folder, grant.source->path);
  };
  const bool in_workspace = agents.workspace_folder && path_beneath(folder, agents.workspace_folder->path);
  if (!in_workspace && std::ranges::none_of(agents.files.grants, exposes)) return {};
  return fail(strf("{} does not exist, and the sandbox could write it", lock),
              "make it first: sandboxctl mcp pin --policy " + shell_word(policy_.file));
}

Result<> McpServers::prepare(tiers::Sandbox& sandbox, tiers::Spec& agents, Environment& environment,
                             const std::string& programs, Furnish furnish) {
  if (policy_.mcp.servers.empty()) return {};
  TRY(check_lock_out_of_reach(agents));
  agents.expects_companions = std::ranges::any_of(policy_.mcp.servers, &policy::McpServer::is_local);
  sandbox_ = &sandbox;
  furnish_ = std::move(furnish);
  agents_ = agents;
  agents_->fill = nullptr;
  agents_->fills_home = false;

  // A copy on the sandbox's own read-only root, so that /proc/PID/exe leads to nothing that the host would run.
  std::string program = TRY(read_file(AT_FDCWD, join_path(programs, "sandboxctl-init"), kMaxRelayProgramBytes));
  agents.generated_files.push_back({std::string(policy::kMcpRelay), std::move(program), true});
  agents.generated_files.push_back({std::string(channel::kMcpRangeFile), agents.network.range.prefix.str() + "\n"});
  environment.set("SANDBOX_MCP_URL", mcp::url_in(agents.network.range));
  const std::string folder = parent_path(policy::kMcpRelay);
  const std::string path = environment.get("PATH").value_or("/usr/bin:/bin");
  if (!is_word_in(folder, path, ':')) environment.set("PATH", strf("{}:{}", path, folder));
  return {};
}

Result<> McpServers::serve(Poller& poller, TellBroker tell_broker) {
  if (!agents_ || !agents_->expects_companions) return {};
  tell_broker_ = std::move(tell_broker);
  jobs_ = TRY(Jobs::make());
  return poller.watch(jobs_->fd(), EPOLLIN, [this](uint32_t) { return jobs_->run_sequels(); });
}

std::pair<tiers::Spec, channel::StartCommand> McpServers::plan(uint32_t server) const {
  const policy::McpReach& reach = policy_.mcp_reach[server];
  const std::string& workspace = agents_->sandbox.workspace.path;
  tiers::Spec spec = *agents_;
  spec.files = files_of_server(std::move(spec.files), workspace, reach);
  spec.network.ports = plan_network(reach.network).ports;
  Furnishing made = furnish_(policy_of_server(policy_, reach), spec.files);
  // In the workspace they would overwrite what is the agent's.
  std::erase_if(made.files, [&](const auto& file) { return path_beneath(file.path, workspace).has_value(); });
  spec.generated_files = std::move(made.files);
  spec.generated_links = std::move(made.links);

  const std::vector<std::string>& words = policy_.mcp.servers[server].command;
  if (imports_from_its_folder(words) && !made.environment.get("PYTHONSAFEPATH"))
    made.environment.set("PYTHONSAFEPATH", "1");
  channel::StartCommand command{words, made.environment.entries(),
                                sees_workspace(workspace, reach) ? workspace : std::string(tiers::kHome)};
  for (const policy::Command& entry : policy_.execution.commands.value_or(std::vector<policy::Command>())) {
    command.listed_commands.push_back(entry.name);
    if (entry.approval) command.gated_commands.push_back(entry.name);
  }
  return {std::move(spec), std::move(command)};
}

Result<> McpServers::hear(const broker::SandboxWanted& wanted, Fd channel) {
  const auto& [id, server] = wanted;
  const auto is_same = [&](const auto& one) { return one.second.server == wanted.server; };
  if (!jobs_ || server >= policy_.mcp.servers.size() || !policy_.mcp.servers[server].is_local() ||
      launched_.contains(id) ||
      std::cmp_greater_equal(std::ranges::count_if(launched_, is_same), broker::kMaxSandboxesOfServer)) {
    return fail("the broker asked for a sandbox that the policy does not give it");
  }
  launched_[id].server = server;
  const auto status = stat_of(channel.get());
  if (!status || !S_ISSOCK(status->st_mode)) {
    return tell_broker_(broker::SandboxLaunched{id, Error{"its channel was lost", "raise `ulimit -n`"}});
  }
  return jobs_->start([this, id = id, planned = plan(server), channel = std::move(channel)]() mutable -> Jobs::Sequel {
    auto made = sandbox_->launch_companion(planned.first, std::move(channel));
    return [this, id, command = std::move(planned.second), made = std::move(made)]() mutable -> Result<> {
      const auto waiting = launched_.find(id);
      if (waiting == launched_.end()) return {};
      if (!made) return tell_broker_(broker::SandboxLaunched{id, made.error()});
      waiting->second.sandbox = *std::move(made);
      return tell_broker_(broker::SandboxLaunched{id, std::move(command)});
    };
  });
}

Result<> McpServers::hear(broker::SandboxDone done) {
  auto launched = launched_.extract(done.id);
  if (!launched) return fail("the broker ended a sandbox that it never had");
  if (!launched.mapped().sandbox) return {};
  return jobs_->start([sandbox = std::move(launched.mapped().sandbox)]() mutable -> Jobs::Sequel {
    sandbox.reset();
    return []() -> Result<> { return {}; };
  });
}

void McpServers::stop() {
  kill();
  jobs_.reset();
}

}  // namespace sandboxctl::supervisor
