#include "policy/warnings.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "policy/idle_keys.h"
#include "policy/lock_file.h"

namespace sandboxctl::policy {
namespace {

/// By the labels that public registries and companies' mirrors have in their names, so it is a guess.
bool looks_like_registry(const names::HostPattern& host) {
  constexpr std::array kLabels = {"pypi",     "pythonhosted", "npm",     "npmjs", "yarnpkg",     "registry",
                                  "packages", "pkg",          "crates",  "maven", "rubygems",    "nuget",
                                  "conda",    "anaconda",     "goproxy", "nexus", "artifactory", "jfrog"};
  return std::ranges::any_of(split(host.base().str(), '.'),
                             [&](std::string_view label) { return std::ranges::count(kLabels, label) > 0; });
}

/// Those of `rules` whose host overlaps that of none of `others`.
template <typename Rule>
std::vector<const Rule*> without_counterpart(const std::vector<Rule>& rules, const auto& others) {
  std::set<names::HostPattern> hosts;
  for (const auto& other : others) hosts.insert(other.host);
  std::vector<const Rule*> lonely;
  for (const Rule& rule : rules) {
    if (hosts.contains(rule.host)) continue;
    if (std::ranges::none_of(hosts, [&](const auto& host) { return host.overlaps(rule.host); }))
      lonely.push_back(&rule);
  }
  return lonely;
}

void warn_of_names(const Policy& policy, std::vector<Warning>& warnings) {
  const Network& network = policy.network;
  std::vector<ResolvableName> routed;
  routed.reserve(network.routes.size() + network.tunnels.size());
  for (const Route& route : network.routes) routed.push_back({route.host, route.origin});
  for (const Tunnel& tunnel : network.tunnels) routed.push_back({tunnel.host, tunnel.origin});
  for (const ResolvableName* name : without_counterpart(network.dns, routed)) {
    warnings.push_back({"name_without_route", name->origin,
                        strf("{} resolves but has no route, so every request to it is refused", name->host.str()),
                        "add a route under network.https.allow, or remove the name"});
  }
  for (const ResolvableName* route : without_counterpart(routed, network.dns)) {
    warnings.push_back({"route_without_name", route->origin,
                        strf("{} has a route but does not resolve, so it cannot be reached", route->host.str()),
                        "add it to network.dns.allow, or remove that key so that every route's host resolves"});
  }
}

void warn_of_routes(const Policy& policy, std::vector<Warning>& warnings) {
  const std::vector<std::string> usual = {"GET",     "HEAD",  "POST",  "PUT",      "PATCH",     "DELETE",
                                          "OPTIONS", "TRACE", "QUERY", "PROPFIND", "PROPPATCH", "MKCOL",
                                          "COPY",    "MOVE",  "LOCK",  "UNLOCK",   "REPORT"};
  for (const Route& route : policy.network.routes) {
    const std::string host = route.host.str();
    for (const std::string& method : route.methods) {
      if (std::ranges::count(usual, method) > 0) continue;
      const auto meant = closest(method, usual);
      warnings.push_back({"unusual_method", route.origin, strf("{} is not a usual HTTP method", method),
                          meant ? strf("did you mean {}?", *meant) : "check its spelling"});
    }
    if (route.host.is_wildcard() && !route.host.base().str().contains('.')) {
      warnings.push_back({"broad_wildcard", route.origin, strf("{} covers a whole top-level domain", host),
                          "name the domains that are needed"});
    }
    if (route.port == (route.scheme == Scheme::kHttps ? 80 : 443)) {
      warnings.push_back({"unusual_port", route.origin, strf("port {} usually serves the other scheme", route.port),
                          "check whether the route belongs under network.http or network.https"});
    }
    if (policy.execution.install_denied_at && !route.methods.empty() && looks_like_registry(route.host)) {
      warnings.push_back(
          {"registry_route", route.origin,
           strf("{} looks like a package registry, and its route stands despite package_install: deny", host),
           "remove the route if no package may be downloaded"});
    }
  }
}

void warn_of_capabilities(const Policy& policy, std::vector<Warning>& warnings) {
  for (const Capability& capability : policy.credentials.capabilities) {
    const auto uses = [&](const Network& network) {
      return std::ranges::count(network.routes, capability.name, &Route::capability) > 0;
    };
    if (!uses(policy.network) && std::ranges::none_of(policy.mcp_reach, uses, &McpReach::network)) {
      warnings.push_back({"unused_capability", capability.origin,
                          strf("no route uses the capability '{}'", capability.name),
                          strf("add `capability: {}` to a route, or remove it", capability.name)});
    }
    for (const StoredSecret& secret : stored_secrets(capability.source)) {
      const auto* file = std::get_if<FileSource>(&secret);
      struct stat status{};
      if (file == nullptr || stat(file->path.c_str(), &status) == 0) continue;
      warnings.push_back({"missing_source", capability.origin, fail_errno(errno, "find " + file->path).error().message,
                          "a relative path starts at the policy's folder"});
    }
  }
}

void warn_of_publishing(const Policy& policy, std::vector<Warning>& warnings) {
  if (policy.approvals.publish) return;
  const auto warn = [&](const auto& route) {
    if (!route.conditions.publish) return;
    warnings.push_back({"publish_not_gated", route.origin,
                        strf("the route to {} counts as publishing, for which nobody is asked", route.host.str()),
                        "add `publish` to execution.require_approval_for"});
  };
  const auto warn_within = [&](const Network& network) {
    std::ranges::for_each(network.routes, warn);
    std::ranges::for_each(network.tunnels, warn);
  };
  warn_within(policy.network);
  std::ranges::for_each(policy.mcp_reach, warn_within, &McpReach::network);
}

void warn_of_upstream(const Policy& policy, std::vector<Warning>& warnings) {
  for (const UpstreamTls& tls : policy.network.upstream.tls) {
    if (!is_applied(tls, policy)) {
      warnings.push_back({"unused_tls", tls.origin, strf("no inspected HTTPS route leads to {}", tls.host.str()),
                          "add one, or remove this entry: on other routes, TLS is the client's own"});
    }
    for (const std::string& path : {tls.ca_file, tls.client_certificate, tls.client_key}) {
      struct stat status{};
      if (path.empty() || stat(path.c_str(), &status) == 0) continue;
      warnings.push_back({"missing_source", tls.origin, fail_errno(errno, "find " + path).error().message,
                          "a relative path starts at the policy's folder"});
    }
  }
}

void warn_of_grants(const Policy& policy, std::vector<Warning>& warnings) {
  for (const Grant& grant : policy.filesystem.allow) {
    struct stat status{};
    if (!grant.source.empty() && stat(grant.source.c_str(), &status) < 0) {
      warnings.push_back({"missing_source", grant.origin, fail_errno(errno, "find " + grant.source).error().message,
                          "create it before a run; a relative `source` starts at the policy's folder"});
    }
    for (const DeniedPath& denied : policy.filesystem.deny) {
      if (!path_beneath(grant.path, denied.glob)) continue;
      warnings.push_back(
          {"denied_grant", grant.origin,
           strf("{} is granted, but is denied at {}, and a deny beats an allow", grant.path, denied.origin),
           "remove one of the two"});
      break;
    }
  }
}

void warn_of_pins(const Policy& policy, std::vector<Warning>& warnings) {
  if (policy.mcp.servers.empty()) return;
  const auto lock = read_lock(policy);
  if (!lock)
    return warnings.push_back(
        {"unreadable_lock", policy.mcp.servers[0].conditions.origin, lock.error().message, lock.error().remedy});
  for (const McpServer& server : policy.mcp.servers) {
    const auto locked = std::ranges::find(*lock, server.name, [](const LockedServer& one) { return one.pin.server; });
    std::vector<std::string> unpinned;
    for (const McpTool& tool : server.tools) {
      if (locked == lock->end() || std::ranges::count(locked->pin.tools, tool.name, &PinnedTool::name) == 0)
        unpinned.push_back(tool.name);
    }
    if (unpinned.empty()) continue;
    warnings.push_back(
        {"tool_not_pinned", server.conditions.origin,
         strf("these tools of '{}' are not pinned, so they are hidden: {}", server.name, join(unpinned, ", ")),
         "run `sandboxctl mcp pin --policy FILE`, and check their spelling"});
  }
}

}  // namespace

std::vector<Warning> find_warnings(const Policy& policy) {
  std::vector<Warning> warnings = policy.warnings;
  warn_of_grants(policy, warnings);
  warn_of_names(policy, warnings);
  warn_of_routes(policy, warnings);
  warn_of_publishing(policy, warnings);
  warn_of_upstream(policy, warnings);
  warn_of_capabilities(policy, warnings);
  warn_of_pins(policy, warnings);
  return warnings;
}

}  // namespace sandboxctl::policy
