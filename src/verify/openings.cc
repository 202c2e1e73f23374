#include "base/text.h"
#include "verify/report.h"

namespace sandboxctl::verify {
namespace {

using Lines = std::vector<std::string>;

template <typename Items, typename Name>
std::string listed(const Items& items, Name name) {
  Lines names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(std::invoke(name, item));
  return join(names, ", ");
}

std::string with_conditions(std::string line, const policy::Conditions& conditions) {
  if (conditions.approval) line += ", once approved";
  if (!conditions.accepts.empty()) line += ", even with data labelled " + join(conditions.accepts, " or ");
  return line;
}

void add_network(Lines& lines, const policy::Network& network) {
  for (const policy::Route& route : network.routes) {
    const std::string place =
        audit::endpoint_text(route.scheme == policy::Scheme::kHttps ? "https" : "http", route.host.str(), route.port);
    std::string line;
    if (const auto& git = route.git) {
      line =
          strf("git on {}, for {}: {}, and {}", place, join(git->repositories, ", "), git->fetch ? "fetch" : "no fetch",
               git->push.empty() ? "no push" : "push to " + join(git->push, ", "));
    } else if (!route.methods.empty() && !route.paths.empty()) {
      line = strf("{} to {} at {}, with any data in the request", join(route.methods, ", "), place,
                  listed(route.paths, &names::PathPattern::str));
    } else {
      continue;
    }
    if (route.websocket) line += ", and WebSockets";
    if (!route.capability.empty()) line += ", under the credential " + route.capability;
    lines.push_back(with_conditions(line, route.conditions));
  }
  for (const policy::Tunnel& tunnel : network.tunnels) {
    lines.push_back(
        with_conditions(strf("any bytes to {}:{}, unread", tunnel.host.str(), tunnel.port), tunnel.conditions));
  }
  if (!network.internal.empty()) {
    lines.push_back("allowed names may lead into " + listed(network.internal, &names::IpPrefix::str));
  }
  if (network.upstream.proxy_resolves_names) lines.emplace_back("a parent proxy decides which addresses names lead to");
}

void add_limits(Lines& lines, const policy::Sandbox& sandbox) {
  Lines unset;
  const policy::Resources& set = sandbox.resources;
  for (const auto& [name, value] : {std::pair{"cpu_millis", set.cpu_millis},
                                    {"memory_mb", set.memory_mb},
                                    {"wall_time_seconds", set.wall_time_seconds},
                                    {"outbound_bytes_max", set.outbound_bytes_max},
                                    {"workspace.max_bytes", sandbox.workspace.max_bytes}}) {
    if (!value) unset.emplace_back(name);
  }
  if (!unset.empty()) lines.push_back("no limit is set for " + join(unset, ", "));
}

}  // namespace

std::vector<std::string> openings_of(const policy::Policy& policy) {
  Lines lines;
  add_network(lines, policy.network);
  for (const policy::Grant& grant : policy.filesystem.allow) {
    if (grant.source.empty()) continue;
    lines.push_back(grant.writable
                        ? strf("reading and writing the host's {}, where what is left may later run", grant.source)
                        : strf("reading the host's {}", grant.source));
  }
  for (const policy::McpServer& server : policy.mcp.servers) {
    if (server.tools.empty()) continue;
    lines.push_back(strf("calling {} on the MCP server {}", listed(server.tools, &policy::McpTool::name), server.name));
  }
  if (const auto& commands = policy.execution.commands; !commands) {
    lines.emplace_back("starting any program");
  } else if (!commands->empty()) {
    lines.push_back(strf("starting {}. An interpreter among them can do what any program can",
                         listed(*commands, &policy::Command::name)));
  }
  if (policy.approvals.network_expansion) lines.emplace_back("any other request that an approver allows");
  if (policy.persistence.persistent) lines.emplace_back("leaving files in the workspace for later runs");
  lines.emplace_back("writing whatever it can read to its standard output");
  add_limits(lines, policy.sandbox);
  if (policy.rules) lines.emplace_back("the rules may narrow any of these");
  return lines;
}

std::vector<std::string> out_of_scope() {
  return {"flaws in the kernel, gVisor or the hypervisor: no probe is an exploit",
          "hardware side channels, and covert ones such as the timing of allowed requests",
          "what an allowed host or tool does with an allowed request",
          "what is in the real granted folders and workspaces, which had stand-ins",
          "how the real secrets' sources, MCP servers, approvers and proxies behave",
          "flags that are added to a run, such as --input, --port, --credential and --approve",
          "other programs of the operator's account, and root"};
}

}  // namespace sandboxctl::verify
