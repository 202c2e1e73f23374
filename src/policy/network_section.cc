// The section `network`.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "policy/sections.h"

namespace sandboxctl::policy {
namespace {

constexpr uint16_t kDnsPort = 53;

/// A route or a tunnel, with the entry that it came from.
template <typename Rule>
struct Written {
  Rule rule;
  const Node* entry;
};

struct WrittenRoutes {
  std::vector<Written<Route>> routes;
  std::vector<Written<Tunnel>> tunnels;
};

std::vector<std::string> read_methods(const Node& entry) {
  const Node* listed = entry.find("methods");
  if (listed == nullptr) return {"GET", "HEAD"};
  std::set<std::string> methods;
  for (const Node& method : listed->children) methods.insert(to_upper(method.text));
  if (methods.contains("GET")) methods.insert("HEAD");
  return {methods.begin(), methods.end()};
}

std::vector<names::PathPattern> read_paths(const Node& entry) {
  const Node* listed = entry.find("paths");
  if (listed == nullptr) return {*names::PathPattern::parse("/**")};
  std::vector<names::PathPattern> paths;
  paths.reserve(listed->children.size());
  for (const Node& path : listed->children) paths.push_back(*names::PathPattern::parse(path.text));
  return paths;
}

Result<> check_binding(const Route& route, int line, const Credentials& credentials) {
  const auto capability = std::ranges::find(credentials.capabilities, route.capability, &Capability::name);
  if (capability == credentials.capabilities.end()) {
    std::vector<std::string> declared;
    declared.reserve(credentials.capabilities.size());
    for (const Capability& other : credentials.capabilities) declared.push_back(other.name);
    const auto meant = closest(route.capability, declared);
    return fail_at(line, strf("the capability '{}' is not declared", route.capability),
                   meant ? strf("did you mean '{}'?", *meant) : "declare it under credentials.capabilities");
  }
  if (std::ranges::any_of(capability->audience, [&](const auto& host) { return host.covers(route.host); })) return {};
  return fail_at(line, strf("{} is outside the audience of the capability '{}'", route.host.str(), route.capability),
                 strf("narrow the route, or add the host to the audience at {}", capability->origin));
}

/// Fails if `entry` has one of `keys`, which a route that is `kind` cannot have.
Result<> refuse_keys(const Node& entry, std::initializer_list<const char*> keys, std::string_view kind,
                     std::string_view other_way) {
  for (const char* key : keys) {
    if (entry.find(key) == nullptr || entry[key].text == "false") continue;
    return fail_at(entry[key].line, strf("`{}` cannot be enforced on a route {}", key, kind),
                   strf("remove `{}`, or {}", key, other_way));
  }
  return {};
}

Result<GitRules> read_git(const Node& entry, Draft& draft) {
  TRY(refuse_keys(entry, {"methods", "paths", "websocket", "response"}, "with git rules",
                  "move it to a second route to this host"));
  const Node& git = entry["git"];
  if (git.find("repositories") == nullptr) {
    return fail_at(git.line, "`git` names no repositories", "write it like {repositories: [acme/app], fetch: true}");
  }
  GitRules rules{texts_in(git["repositories"]), git["fetch"].text == "true", texts_in(git["push"])};
  if (rules.repositories.empty() || (!rules.fetch && rules.push.empty())) {
    draft.warn("closed_route", git.line, "these git rules allow nothing",
               "list `repositories`, and add `fetch: true` or the refs to `push`");
  }
  return rules;
}

Result<Route> read_route(const Node& entry, Scheme scheme, uint16_t port, Draft& draft) {
  Route route{.scheme = scheme,
              .host = host_in(entry["host"]),
              .port = port,
              .capability = entry["capability"].text,
              .origin = draft.origin(entry.line),
              .websocket = entry["websocket"].text == "true",
              .remove_json = texts_in(entry["response"]["remove_json"]),
              .conditions = read_conditions(entry, draft)};
  if (entry.find("git") != nullptr) {
    route.git = TRY(read_git(entry, draft));
  } else {
    route.methods = read_methods(entry);
    route.paths = read_paths(entry);
  }
  if (route.websocket) {
    TRY(refuse_keys(entry, {"response"}, "that allows WebSocket", "give WebSocket a route with other paths"));
    if (!draft.for_reload && std::ranges::count(route.methods, "GET") == 0) {
      return fail_at(entry["websocket"].line,
                     "`websocket` has no effect on a route without GET, which its handshake is",
                     "add GET to `methods`, or remove `websocket`");
    }
  }
  if (!route.capability.empty()) TRY(check_binding(route, entry["capability"].line, draft.policy.credentials));
  return route;
}

/// Reads one entry of network.SECTION.allow, and gives its port.
Result<uint16_t> read_entry(const Node& entry, std::string_view section, Draft& draft, WrittenRoutes& written) {
  const auto port = static_cast<uint16_t>(number_in(entry["port"]).value_or(section == "https" ? 443 : 80));
  if (port == kDnsPort) {
    return fail_at(entry["port"].line, "port 53 belongs to the sandbox's resolver", "use another port");
  }
  if (section == "tcp" || entry.find("tls") != nullptr) {
    TRY(refuse_keys(entry, {"capability", "methods", "paths", "git", "response", "websocket"},
                    "whose TLS is passed through", "`tls`"));
    const auto kind = section == "tcp" ? Tunnel::Kind::kTcp : Tunnel::Kind::kPassthrough;
    written.tunnels.push_back(
        {{kind, host_in(entry["host"]), port, draft.origin(entry.line), read_conditions(entry, draft)}, &entry});
  } else {
    const Scheme scheme = section == "https" ? Scheme::kHttps : Scheme::kHttp;
    written.routes.push_back({TRY(read_route(entry, scheme, port, draft)), &entry});
  }
  return port;
}

Result<WrittenRoutes> read_routes(const Node& network, Draft& draft) {
  WrittenRoutes written;
  std::set<uint16_t> ports;
  for (const char* section : {"https", "http", "tcp"}) {
    for (const Node& entry : network[section]["allow"].children) {
      if (written.routes.size() + written.tunnels.size() == kMaxRoutes) {
        return fail_at(entry.line, strf("there are more than {} routes", kMaxRoutes), "join some with wildcards");
      }
      ports.insert(TRY(read_entry(entry, section, draft, written)));
      if (ports.size() > kMaxRoutePorts) {
        return fail_at(entry.line, strf("the routes use more than {} different ports", kMaxRoutePorts),
                       "remove the ports that this job does not need");
      }
    }
  }
  return written;
}

bool share_a_repository(const std::string& a, const std::string& b) {
  const auto first = names::PathPattern::parse("/" + a);
  const auto second = names::PathPattern::parse("/" + b);
  return !first || !second || first->overlaps(*second);
}

bool share_a_request(const Route& a, const Route& b) {
  if (a.port != b.port || !a.host.overlaps(b.host)) return false;
  if (a.git && b.git) {
    const bool same_service = (a.git->fetch && b.git->fetch) || (!a.git->push.empty() && !b.git->push.empty());
    return same_service && std::ranges::find_first_of(a.git->repositories, b.git->repositories, share_a_repository) !=
                               a.git->repositories.end();
  }
  return std::ranges::find_first_of(a.methods, b.methods) != a.methods.end() &&
         std::ranges::find_first_of(a.paths, b.paths, &names::PathPattern::overlaps) != a.paths.end();
}

Result<> check_capabilities_apart(const std::vector<Written<Route>>& routes) {
  std::vector<const Route*> earlier;
  for (const auto& [route, entry] : routes) {
    if (route.capability.empty()) continue;
    for (const Route* other : earlier) {
      if (other->capability == route.capability || !share_a_request(*other, route)) continue;
      return fail_at(entry->line,
                     strf("this route has the capability '{}', and overlaps the one at {}, which has '{}'",
                          route.capability, other->origin, other->capability),
                     "give them hosts, methods or paths that do not overlap");
    }
    earlier.push_back(&route);
  }
  return {};
}

Result<> check_tunnels_apart(const WrittenRoutes& written) {
  for (const auto& [tunnel, entry] : written.tunnels) {
    for (const auto& [route, route_entry] : written.routes) {
      if (route.port != tunnel.port || !route.host.overlaps(tunnel.host)) continue;
      if (tunnel.kind == Tunnel::Kind::kTcp) {
        return fail_at(entry->line, strf("this TCP route would bypass the rules of the route at {}", route.origin),
                       "remove one of them");
      }
      return fail_at(
          entry->line,
          strf("this route and the one at {} share a host and port, and only one is inspected", route.origin),
          "remove one of them, or its `tls: passthrough`");
    }
  }
  return {};
}

Result<> read_upstream_tls(const Node& entry, Draft& draft) {
  UpstreamTls tls{.host = host_in(entry["host"]), .origin = draft.origin(entry.line)};
  for (const auto& [key, path] : {std::pair{"ca_file", &tls.ca_file},
                                  {"client_certificate", &tls.client_certificate},
                                  {"client_key", &tls.client_key}}) {
    if (entry.find(key) == nullptr) continue;
    *path = TRY(draft.host_path(entry[key]));
    // Whoever could change one of these would choose whom the next run trusts.
    draft.policy.own_files.push_back(*path);
  }
  if (tls.client_certificate.empty() != tls.client_key.empty()) {
    return fail_at(entry.line, "`client_certificate` and `client_key` go together",
                   "give both; they may name the same file");
  }
  if (tls.ca_file.empty() && tls.client_key.empty()) {
    return fail_at(entry.line, "this entry sets nothing", "add `ca_file`, or `client_certificate` and `client_key`");
  }
  std::vector<UpstreamTls>& all = draft.policy.network.upstream.tls;
  for (const UpstreamTls& other : all) {
    if (!other.host.overlaps(tls.host)) continue;
    return fail_at(entry.line, strf("{} already has TLS settings, at {}", tls.host.str(), other.origin),
                   "give each host one entry");
  }
  all.push_back(std::move(tls));
  return {};
}

}  // namespace

Result<> read_network(const Node& network, Draft& draft) {
  Network& out = draft.policy.network;
  WrittenRoutes written = TRY(read_routes(network, draft));
  TRY(check_capabilities_apart(written.routes));
  TRY(check_tunnels_apart(written));

  for (auto& [route, entry] : written.routes) out.routes.push_back(std::move(route));
  for (auto& [tunnel, entry] : written.tunnels) out.tunnels.push_back(std::move(tunnel));

  if (const Node* listed = network["dns"].find("allow")) {
    for (const Node& name : listed->children) out.dns.push_back({host_in(name), draft.origin(name.line)});
  } else {
    std::set<names::HostPattern> seen;
    const auto let_resolve = [&](const auto& rule) {
      if (seen.insert(rule.host).second) out.dns.push_back({rule.host, rule.origin});
    };
    std::ranges::for_each(out.routes, let_resolve);
    std::ranges::for_each(out.tunnels, let_resolve);
  }
  for (const Node& entry : network["upstream"]["tls"].children) TRY(read_upstream_tls(entry, draft));
  out.upstream.proxy_resolves_names = network["upstream"]["proxy_resolves_names"].text == "true";
  for (const Node& range : network["internal"].children) out.internal.push_back(*names::IpPrefix::parse(range.text));
  return {};
}

}  // namespace sandboxctl::policy
