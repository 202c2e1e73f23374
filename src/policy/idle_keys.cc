#include "policy/idle_keys.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/collector_url.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

std::vector<ServiceUrl> services_of(const Source& source) {
  if (const auto* oauth2 = std::get_if<OAuth2Source>(&source)) {
    return {oauth2->token_url, oauth2->revocation_url.value_or(oauth2->token_url)};
  }
  if (const auto* app = std::get_if<GithubAppSource>(&source)) return {app->api_url};
  if (const auto* vault = std::get_if<VaultSource>(&source)) return {vault->address};
  if (const auto* login = std::get_if<LoginSource>(&source)) return {login->token_url};
  if (const auto* aws = std::get_if<AwsSource>(&source); aws != nullptr && aws->role) return {aws->role->sts_url};
  return {};
}

bool has_tool(const Mcp& mcp, const auto& test) {
  return std::ranges::any_of(mcp.servers, [&](const McpServer& one) { return std::ranges::any_of(one.tools, test); });
}

Result<> refuse_idle_budgets(const Node& budgets, const Policy& policy) {
  const Budgets& limits = policy.budgets;
  if (!limits.prices.empty() && !limits.tokens_max && !limits.microdollars_max) {
    return fail_at(budgets["prices"].line, "`prices` has no effect without `spend_usd_max` or `tokens_max`",
                   "add one of them: with neither, no reply's usage is read");
  }
  if (limits.tool_calls_max && !has_tool(policy.mcp, [](const McpTool&) { return true; })) {
    return fail_at(budgets["tool_calls_max"].line,
                   "`tool_calls_max` counts calls to the tools under mcp.servers, and there are none",
                   "remove it: neither an agent's own tools nor those of `mcp serve` are counted");
  }
  return {};
}

Result<> refuse_budgets_of_tunnels(const Node& budgets, const Policy& policy) {
  const Network& network = policy.network;
  if (network.tunnels.empty() || !network.routes.empty() || !network.mcp_endpoints.empty() ||
      policy.approvals.network_expansion) {
    return {};
  }
  const bool tools_cost = has_tool(policy.mcp, [](const McpTool& tool) { return tool.microdollars > 0; });
  for (const Node& limit : budgets.children) {
    if (limit.key == "requests_max" || limit.key == "tokens_max" || (limit.key == "spend_usd_max" && !tools_cost)) {
      return fail_at(limit.line, strf("`{}` cannot be enforced, since every route is relayed unread", limit.key),
                     "make a route an inspected one, or bound them with sandbox.resources.outbound_bytes_max");
    }
  }
  return {};
}

Result<> refuse_tls_of_tunnels(const Node& entries, const Policy& policy) {
  for (size_t i = 0; i < entries.children.size(); ++i) {
    const UpstreamTls& tls = policy.network.upstream.tls[i];
    const auto tunnel =
        std::ranges::find_if(policy.network.tunnels, [&](const Tunnel& one) { return one.host.overlaps(tls.host); });
    if (tunnel == policy.network.tunnels.end() || is_applied(tls, policy)) continue;
    return fail_at(
        entries.children[i].line,
        strf("these TLS settings cannot be enforced, since the route at {} is relayed unread", tunnel->origin),
        "make that route an inspected one, or remove this entry: there, TLS is the client's own");
  }
  return {};
}

Result<> refuse_discard_on_host(const Node& entries, const Policy& policy) {
  for (const Node& entry : entries.children) {
    if (!entry.text.starts_with('/')) continue;
    const std::string glob = normal_path(entry.text);
    const std::string& workspace = policy.sandbox.workspace.path;
    for (const Grant& grant : policy.filesystem.allow) {
      const bool is_covered = path_beneath(glob, workspace) && !path_beneath(grant.path, workspace);
      if (grant.source.empty() || !grant.writable || is_covered || !path_beneath(glob, grant.path)) continue;
      return fail_at(entry.line,
                     strf("{} cannot be discarded: the grant at {} writes it to the host", excerpt(glob), grant.origin),
                     "remove this entry, or make that grant read-only");
    }
  }
  return {};
}

Result<> refuse_overwritten_variables(const Node& document, const Policy& policy) {
  if (const Node* url = document["sandbox"]["env"].find("SANDBOX_MCP_URL"); url && !policy.mcp.servers.empty()) {
    return fail_at(url->line, "SANDBOX_MCP_URL is set by sandboxctl where there are MCP servers", "remove it");
  }
  for (const McpReach& reach : policy.mcp_reach) {
    for (const Node& variable : document["mcp"]["servers"][reach.server]["env"].children) {
      const Capability* owner = placeholder_owner(policy, variable.key);
      if (owner == nullptr || std::ranges::count(reach.network.routes, owner->name, &Route::capability) == 0) continue;
      return fail_at(
          variable.line,
          strf("{} is to hold the placeholder of '{}', and is also given a value", variable.key, owner->name),
          "remove it: the gateway adds the real value outside the server");
    }
  }
  return {};
}

}  // namespace

Result<> refuse_idle_keys(const Node& document, const Draft& draft) {
  const Policy& policy = draft.policy;
  TRY(refuse_idle_budgets(document["budgets"], policy));
  TRY(refuse_discard_on_host(document["persistence"]["discard"], policy));
  TRY(refuse_overwritten_variables(document, policy));
  if (draft.for_reload) return {};
  TRY(refuse_budgets_of_tunnels(document["budgets"], policy));
  return refuse_tls_of_tunnels(document["network"]["upstream"]["tls"], policy);
}

bool is_applied(const UpstreamTls& tls, const Policy& policy) {
  const auto is_routed = [&](const Network& network) {
    return std::ranges::any_of(network.routes, [&](const Route& route) {
      return route.scheme == Scheme::kHttps && route.host.overlaps(tls.host);
    });
  };
  const auto is_it = [&](const ServiceUrl& url) { return tls.host.matches(url.host()); };
  const auto mints = [&](const Capability& one) { return std::ranges::any_of(services_of(one.source), is_it); };
  const auto collector = CollectorUrl::parse(policy.audit.logs_url);
  return is_routed(policy.network) || std::ranges::any_of(policy.mcp_reach, is_routed, &McpReach::network) ||
         std::ranges::any_of(policy.credentials.capabilities, mints) ||
         (policy.approvals.webhook && is_it(*policy.approvals.webhook)) ||
         (collector && collector->is_tls() && tls.host.matches(std::get<names::HostName>(collector->place())));
}

}  // namespace sandboxctl::policy
