#include "decide/rules.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "decide/mcp_endpoints.h"
#include "names/address_class.h"

namespace sandboxctl::decide {
namespace {

/// The leading segments of a pattern that every matching path spells the same way. Only unreserved characters have
/// one spelling in a RequestPath, so a segment with any other ends it, as a wildcard does.
std::string_view plain_start(std::string_view pattern) {
  const size_t other = pattern.find_first_not_of("/abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~");
  return other == std::string_view::npos ? pattern : pattern.substr(0, pattern.rfind('/', other));
}

bool serves(const policy::Route& route, const HttpRequest& request) {
  return route.scheme == request.scheme && route.port == request.port;
}

bool allows_method(const policy::Route& route, const HttpRequest& request) {
  return std::ranges::find(route.methods, request.method) != route.methods.end();
}

bool allows_path(const policy::Route& route, const HttpRequest& request) {
  return std::ranges::any_of(route.paths, [&](const auto& pattern) { return pattern.matches(request.path); });
}

std::unexpected<Denial> deny(Reason reason, std::string_view rule, std::string message, std::string remedy = {}) {
  return std::unexpected(Denial{reason, std::string(rule), std::move(message), std::move(remedy)});
}

Decision<> not_metadata(const names::HostName& host) {
  if (!names::is_metadata_name(host)) return {};
  return deny(Reason::kMetadataEndpoint, kBuiltInRule,
              strf("{} is a cloud metadata service, which no policy can allow.", host.str()));
}

/// What the routes that match a request come to. The loader has refused overlapping ones with different capabilities.
Match add_up(const std::vector<const policy::Route*>& routes) {
  Match match{routes.front()->origin};
  for (const policy::Route* route : routes) {
    match.conditions.push_back(&route->conditions);
    if (match.capability.empty() && !route->capability.empty()) {
      match.rule = route->origin;
      match.capability = route->capability;
    }
    for (const std::string& pointer : route->remove_json) {
      if (std::ranges::count(match.remove_json, pointer) == 0) match.remove_json.emplace_back(pointer);
    }
  }
  return match;
}

Decision<> allow_websocket(const std::vector<const policy::Route*>& routes, const names::HostName& host) {
  if (std::ranges::none_of(routes, &policy::Route::websocket)) {
    return deny(Reason::kWebsocketNotAllowed, routes.front()->origin,
                strf("The route to {} does not allow WebSocket.", host.str()),
                "Ask the operator to add `websocket: true` to the route.");
  }
  for (const policy::Route* route : routes) {
    if (route->remove_json.empty()) continue;
    return deny(Reason::kWebsocketNotAllowed, route->origin,
                strf("Replies from {} are filtered, which WebSocket messages cannot be.", host.str()),
                "Ask the operator to keep this path out of the route that has `response`.");
  }
  return {};
}

Decision<Match> within_ceiling(Match own, const Match& ceiling) {
  if (!own.capability.empty() && own.capability != ceiling.capability) {
    return deny(Reason::kAudienceMismatch, own.rule,
                strf("The agent's own route for this request does not have the capability {}.", own.capability),
                "Ask the operator to give the server a route that lies within the agent's.");
  }
  own.conditions.insert(own.conditions.end(), ceiling.conditions.begin(), ceiling.conditions.end());
  for (const std::string_view pointer : ceiling.remove_json) {
    if (std::ranges::count(own.remove_json, pointer) == 0) own.remove_json.push_back(pointer);
  }
  if (ceiling.git != GitService::kNone) own.git = ceiling.git;
  return own;
}

}  // namespace

std::string_view scheme_name(policy::Scheme scheme) { return scheme == policy::Scheme::kHttps ? "https" : "http"; }

Rules::Rules(policy::Network network, const Rules* ceiling) : network_(std::move(network)), ceiling_(ceiling) {
  for (size_t i = 0; i < network_.dns.size(); ++i) names_.add(network_.dns[i].host, i);
  for (size_t i = 0; i < network_.tunnels.size(); ++i) tunnel_index_.add(network_.tunnels[i].host, i);

  std::map<std::string, size_t> site_numbers;
  for (size_t i = 0; i < network_.routes.size(); ++i) {
    const policy::Route& route = network_.routes[i];
    if (route.git) git_index_.add(route.host, i);
    const auto [numbered, is_new] = site_numbers.emplace(route.host.str(), sites_.size());
    if (is_new) {
      site_index_.add(route.host, sites_.size());
      sites_.emplace_back();
    }
    Site& site = sites_[numbered->second];
    site.routes.push_back(i);
    for (const names::PathPattern& path : route.paths) {
      const std::string_view key = plain_start(path.str());
      std::vector<size_t>& routes = site.by_path[std::string(key)];
      if (routes.empty() || routes.back() != i) routes.push_back(i);
      site.longest_key = std::max(site.longest_key, key.size());
    }
  }
}

Decision<Match> Rules::dns_query(const names::HostName& host) const {
  TRY(not_metadata(host));
  if (ceiling_ != nullptr && !names_.find(host).empty()) TRY(ceiling_->dns_query(host));
  if (const auto found = names_.find(host); !found.empty()) return Match{network_.dns[found.front()].origin};
  return deny(Reason::kNameNotAllowed, kDefaultRule, strf("The policy does not let {} resolve.", host.str()),
              strf("Ask the operator for a route to {}, and to list it under network.dns.allow if the policy has that "
                   "key.",
                   host.str()));
}

Decision<Match> Rules::http_request(const HttpRequest& request) const {
  Match own = TRY(own_request(request));
  if (ceiling_ == nullptr) return own;
  return within_ceiling(std::move(own), TRY(ceiling_->http_request(request)));
}

Decision<Match> Rules::own_request(const HttpRequest& request) const {
  TRY(not_metadata(request.host));
  TRY(not_an_mcp_endpoint(network_.mcp_endpoints, request.host, request.path));
  std::vector<const policy::Route*> matching;
  for (const size_t number : candidates_for(request)) {
    const policy::Route& route = network_.routes[number];
    if (serves(route, request) && allows_method(route, request) && allows_path(route, request)) {
      matching.push_back(&route);
    }
  }
  if (const GitRoutes git = git_routes_for(request);
      !git.empty() && names::names_git_service(request.path, request.query)) {
    const auto asked = names::git_target(request.method, request.path, request.query);
    const GitRoutes allowing = TRY(routes_allowing(git, asked));
    if (request.websocket) TRY(allow_websocket(allowing, request.host));
    Match match = add_up(allowing);
    match.git = service_of(*asked);
    // The other routes grant nothing here, but what they ask for still applies.
    for (const policy::Route* route : matching) match.conditions.push_back(&route->conditions);
    return match;
  }
  if (matching.empty()) return std::unexpected(explain(request));
  if (request.websocket) TRY(allow_websocket(matching, request.host));
  return add_up(matching);
}

Decision<Match> Rules::git_push(const HttpRequest& request, std::string_view ref) const {
  const GitRoutes git = git_routes_for(request);
  if (ceiling_ != nullptr && !ceiling_->git_routes_for(request).empty()) {
    Match outer = TRY(ceiling_->git_push(request, ref));
    if (git.empty()) return outer;
  }
  const auto asked = names::git_target(request.method, request.path, request.query);
  CHECK(!git.empty() && asked && service_of(*asked) == GitService::kPush);
  const GitRoutes allowing = TRY(routes_allowing(git, asked));
  return Match{TRY(route_allowing_ref(allowing, ref))->origin};
}

const policy::Tunnel* Rules::find_tunnel(const names::HostName& host, uint16_t port) const {
  const policy::Tunnel* found = nullptr;
  for (const size_t number : tunnel_index_.find(host)) {
    const policy::Tunnel& candidate = network_.tunnels[number];
    if (candidate.port != port) continue;
    if (candidate.kind == policy::Tunnel::Kind::kTcp) return &candidate;
    if (found == nullptr) found = &candidate;
  }
  return found;
}

Decision<Match> Rules::tunnel(const names::HostName& host, uint16_t port) const {
  TRY(not_metadata(host));
  if (const policy::Tunnel* found = find_tunnel(host, port)) {
    Match match{found->origin};
    for (const size_t number : tunnel_index_.find(host)) {
      if (network_.tunnels[number].port == port) match.conditions.push_back(&network_.tunnels[number].conditions);
    }
    if (ceiling_ == nullptr) return match;
    return within_ceiling(std::move(match), TRY(ceiling_->tunnel(host, port)));
  }
  const bool known = !tunnel_index_.find(host).empty() || !site_index_.find(host).empty();
  return deny(known ? Reason::kPortNotAllowed : Reason::kHostNotAllowed, kDefaultRule,
              strf("The policy has no TCP route to port {} of {}.", port, host.str()),
              strf("Ask the operator to add this under network.tcp.allow: {{host: {}, port: {}}}", host.str(), port));
}

Decision<Match> Rules::net_connect(const names::HostName& host, uint16_t port) const {
  TRY(not_metadata(host));
  if (const policy::Tunnel* found = find_tunnel(host, port)) return Match{found->origin};
  const std::vector<size_t> routes = routes_of(host);
  for (const size_t number : routes) {
    if (network_.routes[number].port == port) return Match{network_.routes[number].origin};
  }
  return deny(routes.empty() ? Reason::kHostNotAllowed : Reason::kPortNotAllowed,
              routes.empty() ? kDefaultRule : network_.routes[routes.front()].origin,
              strf("The policy has no route to port {} of {}.", port, host.str()),
              "Ask the operator for a route to that host and port.");
}

Decision<Match> Rules::credential_issue(const policy::Capability& capability, const names::HostName& host) const {
  TRY(not_metadata(host));
  const bool in_audience =
      std::ranges::any_of(capability.audience, [&](const auto& pattern) { return pattern.matches(host); });
  const bool on_a_route = std::ranges::any_of(routes_of(host), [&](size_t number) {
    const policy::Route& route = network_.routes[number];
    return route.scheme == policy::Scheme::kHttps && route.capability == capability.name;
  });
  if (in_audience && on_a_route) return Match{capability.origin, capability.name};
  return deny(Reason::kAudienceMismatch, capability.origin,
              strf("The credential {} is not for {}.", capability.name, host.str()),
              "Ask the operator to check the capability's audience, and that an HTTPS route for this host names it.");
}

std::vector<size_t> Rules::routes_of(const names::HostName& host) const {
  std::vector<size_t> routes;
  for (const size_t site : site_index_.find(host)) {
    routes.insert(routes.end(), sites_[site].routes.begin(), sites_[site].routes.end());
  }
  std::ranges::sort(routes);
  return routes;
}

GitRoutes Rules::git_routes_for(const HttpRequest& request) const {
  GitRoutes routes;
  for (const size_t number : git_index_.find(request.host)) {
    if (serves(network_.routes[number], request)) routes.push_back(&network_.routes[number]);
  }
  return routes;
}

std::vector<size_t> Rules::candidates_for(const HttpRequest& request) const {
  std::vector<size_t> routes;
  const std::string_view path = request.path.str();
  for (const size_t number : site_index_.find(request.host)) {
    const Site& site = sites_[number];
    for (size_t end = 0; end <= std::min(path.size(), site.longest_key); ++end) {
      if (end == path.size() || path[end] == '/') collect(site.by_path, path.substr(0, end), routes);
    }
  }
  std::ranges::sort(routes);
  return routes;
}

// Blames the route that came closest. One for the path with another method is closer than one for another path.
Denial Rules::explain(const HttpRequest& request) const {
  const std::string& host = request.host.str();
  const std::string_view scheme = scheme_name(request.scheme);
  const std::string_view method = request.method.substr(0, kMaxQuotedBytes);
  const std::string_view path = std::string_view(request.path.str()).substr(0, kMaxQuotedBytes);
  const std::string site = audit::endpoint_text(scheme, host, request.port);
  const bool usual_port = site.ends_with(host);
  std::string remedy =
      strf("Ask the operator to add this under network.{}.allow: {{host: {}, {}methods: [{}], paths: [\"{}\"]}}",
           scheme, host, usual_port ? "" : strf("port: {}, ", request.port), method, path);
  if (auto advice = instead_of_graphql(network_, request.host, request.path)) remedy = std::move(*advice);

  const std::vector<size_t> routes = routes_of(request.host);
  if (const auto tunnels = tunnel_index_.find(request.host); routes.empty() && !tunnels.empty()) {
    const policy::Tunnel& other = network_.tunnels[tunnels.front()];
    return {Reason::kPortNotAllowed, other.origin,
            strf("The policy has no route to {}; it has one to port {}.", site, other.port), remedy};
  }
  if (routes.empty()) {
    return {Reason::kHostNotAllowed, std::string(kDefaultRule), strf("The policy has no route to {}.", host), remedy};
  }
  const policy::Route* same_port = nullptr;
  for (const size_t number : routes) {
    const policy::Route& route = network_.routes[number];
    if (!serves(route, request)) continue;
    if (allows_path(route, request)) {
      return {Reason::kMethodNotAllowed, route.origin,
              strf("The policy does not allow {} on {}{}; the route for that path allows {}.", method, site, path,
                   route.methods.empty() ? "no method" : join(route.methods, ", ")),
              remedy};
    }
    if (same_port == nullptr) same_port = &route;
  }
  if (same_port != nullptr) {
    return {Reason::kPathNotAllowed, same_port->origin, strf("No route to {} allows the path {}.", site, path), remedy};
  }
  const policy::Route& other = network_.routes[routes.front()];
  return {Reason::kPortNotAllowed, other.origin,
          strf("The policy has no route to {}; it has one to {}.", site,
               audit::endpoint_text(scheme_name(other.scheme), host, other.port)),
          remedy};
}

}  // namespace sandboxctl::decide
