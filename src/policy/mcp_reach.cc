#include "policy/mcp_reach.h"

#include <algorithm>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "policy/key_builders.h"
#include "policy/mcp_url.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Key only_members(Key key, std::initializer_list<std::string_view> names) {
  std::erase_if(key.members, [&](const Key& member) { return std::ranges::count(names, member.name) == 0; });
  return key;
}

/// Of those that hold `path`, the deepest.
const Grant* nearest_grant(const std::vector<Grant>& grants, const std::string& path) {
  const Grant* nearest = nullptr;
  for (const Grant& grant : grants) {
    if (path_beneath(path, grant.path) && (!nearest || grant.path.size() > nearest->path.size())) nearest = &grant;
  }
  return nearest;
}

Result<std::vector<Grant>> read_visible_folders(const Node& allow, const Draft& draft) {
  std::vector<Grant> agents = draft.policy.filesystem.allow;
  for (const std::string& own : {draft.policy.sandbox.workspace.path, std::string("/tmp")}) {
    if (std::ranges::count(agents, own, &Grant::path) == 0) agents.push_back({.path = own, .writable = true});
  }
  std::vector<Grant> listed;
  for (const Node& entry : allow.children) {
    if (entry["read"].text == "false") return fail_at(entry.line, "this entry grants nothing", "remove it");
    const std::string path = normal_path(TRY(at_line(entry.line, expand_home(entry["path"].text, draft.caller))));
    const Grant grant{.path = path, .writable = entry["write"].text == "true", .origin = draft.origin(entry.line)};
    const Grant* outer = nearest_grant(agents, path);
    if (outer == nullptr || (grant.writable && !outer->writable)) {
      return fail_at(entry.line,
                     strf("the server would {} {}, which the agent cannot", grant.writable ? "write" : "read", path),
                     "a server never has wider files than the agent: grant it under the policy's own filesystem.allow");
    }
    if (outer->path != path) {
      return fail_at(
          entry.line, strf("{} is only a part of {}, which a server sees whole or not at all", path, outer->path),
          strf("list {}, and hide the rest with `deny`; or grant the agent this part by itself", outer->path));
    }
    const bool is_private = outer->source.empty() && !path_beneath(path, draft.policy.sandbox.workspace.path);
    if (is_private && outer->writable && !grant.writable) {
      return fail_at(entry.line, strf("a server has a {} of its own, which cannot be made read-only", path),
                     "remove this entry: the server sees nothing of the agent's there");
    }
    listed.push_back(grant);
  }
  for (const Grant& grant : agents) {
    if (grant.path == "/tmp" || nearest_grant(listed, grant.path) != nullptr) continue;
    const auto inner =
        std::ranges::find_if(listed, [&](const Grant& one) { return path_beneath(one.path, grant.path).has_value(); });
    if (inner == listed.end()) continue;
    return fail_at(allow.line, strf("{} lies in {}, which this list hides", inner->path, grant.path),
                   strf("list {} too; without `write` it is read-only", grant.path));
  }
  return listed;
}

Result<> refuse_members(const Node& server, std::initializer_list<const char*> keys, std::string_view kind,
                        const char* remedy) {
  for (const char* key : keys) {
    if (server.find(key) == nullptr) continue;
    return fail_at(server[key].line, strf("`{}` has no meaning for a {} server", key, kind), remedy);
  }
  return {};
}

Result<McpReach> read_local_reach(const Node& server, Draft& draft) {
  TRY(refuse_members(server, {"capability"}, "local", "put it on one of the server's routes, under its `network`"));
  McpReach reach{.server = server.key};
  for (const Node& variable : server["env"].children) reach.env.push_back({variable.key, variable.text});
  if (const Node* allow = server["filesystem"].find("allow")) reach.files = TRY(read_visible_folders(*allow, draft));

  // The agent's readers, on a policy of the server's own.
  Draft own{draft.name, draft.folder, draft.caller};
  own.policy.credentials = draft.policy.credentials;
  TRY(read_filesystem(Node{.kind = Node::Kind::kMap, .children = {server["filesystem"]["deny"]}}, own));
  TRY(read_network(server["network"], own));
  if (!draft.for_reload) TRY(check_routes_within(own.policy.network, draft.policy.network, server["network"].line));
  reach.deny = std::move(own.policy.filesystem.deny);
  reach.network = std::move(own.policy.network);
  std::ranges::move(own.policy.warnings, std::back_inserter(draft.policy.warnings));
  return reach;
}

Result<> check_remote_capability(const Node& named, const McpUrl& url, const Credentials& credentials) {
  const auto capability = std::ranges::find(credentials.capabilities, named.text, &Capability::name);
  if (capability == credentials.capabilities.end()) {
    return fail_at(named.line, strf("the capability '{}' is not declared", named.text),
                   "declare it under credentials.capabilities");
  }
  if (url.scheme != Scheme::kHttps) return fail_at(named.line, "a secret is sent only over verified TLS", "use https");
  if (std::ranges::any_of(capability->audience, [&](const auto& host) { return host.matches(url.host); })) return {};
  return fail_at(named.line, strf("{} is outside the audience of the capability '{}'", url.host.str(), named.text),
                 strf("add the host to the audience at {}", capability->origin));
}

Result<McpReach> read_remote_reach(const Node& server, const McpServer& declared, Draft& draft) {
  TRY(refuse_members(server, {"env", "filesystem", "network"}, "remote", "remove it"));
  const int line = server["url"].line;
  const McpUrl url = TRY(at_line(line, parse_mcp_url(declared.url)));
  const auto host = TRY(at_line(line, names::HostPattern::parse(url.host.str())));
  const auto path = TRY(at_line(line, names::PathPattern::parse(url.path.str())));
  if (const Node* named = server.find("capability"))
    TRY(check_remote_capability(*named, url, draft.policy.credentials));
  for (const Tunnel& tunnel : draft.policy.network.tunnels) {
    if (tunnel.port != url.port || !tunnel.host.matches(url.host)) continue;
    return fail_at(line, strf("the route at {} is not inspected, and would be a way round the broker", tunnel.origin),
                   "remove that route, or narrow it to other hosts");
  }

  // Each message is judged by the labels of its own tool. The route must be open whenever any of those is.
  std::set<std::string> accepted;
  const auto accept = [&](const Conditions& conditions) {
    accepted.insert(conditions.accepts.begin(), conditions.accepts.end());
    if (!conditions.label.empty()) accepted.insert(conditions.label);
  };
  accept(declared.conditions);
  for (const McpTool& tool : declared.tools) accept(tool.conditions);

  const Origin origin = draft.origin(line);
  McpReach reach{.server = server.key};
  reach.network.routes.push_back({.scheme = url.scheme,
                                  .host = host,
                                  .port = url.port,
                                  .methods = {"DELETE", "GET", "POST"},
                                  .paths = {path},
                                  .capability = server["capability"].text,
                                  .origin = origin,
                                  .conditions = {.accepts = {accepted.begin(), accepted.end()}, .origin = origin}});
  draft.policy.network.mcp_endpoints.push_back({server.key, url.host, url.path, origin});
  return reach;
}

}  // namespace

void add_reach_keys(Key& server) {
  Key filesystem = only_members(filesystem_keys(), {"allow", "deny"});
  filesystem.members[0] = only_members(filesystem.members[0], {"path", "read", "write"});
  filesystem.about = "Narrows a local server's files, which are otherwise the agent's.";
  Key network = only_members(network_keys(), {"https", "http", "tcp"});
  network.about = "A local server's routes, each within one of the agent's. It has none unless given.";
  server.members.push_back(named("env", check_variable, "A local server's variables.", text_key("", nullptr)));
  server.members.push_back(std::move(filesystem));
  server.members.push_back(std::move(network));
  server.members.push_back(text_key("capability", check_name, "The credential to inject for a remote server."));
}

Result<> read_mcp_reach(const Node& document, Draft& draft) {
  const Node& local = document["execution"]["local_mcp_servers"];
  for (const McpServer& declared : draft.policy.mcp.servers) {
    const Node& server = document["mcp"]["servers"][declared.name];
    if (declared.is_local() && local.text == "deny") {
      return fail_at(
          server.line,
          strf("the MCP server '{}' is local, and line {} says local_mcp_servers: deny", server.key, local.line),
          "remove the server, or write `local_mcp_servers: declared`");
    }
    McpReach reach =
        TRY(declared.is_local() ? read_local_reach(server, draft) : read_remote_reach(server, declared, draft));
    draft.policy.mcp_reach.push_back(std::move(reach));
    draft.policy.execution.has_mcp_relay = true;
  }
  return {};
}

}  // namespace sandboxctl::policy
