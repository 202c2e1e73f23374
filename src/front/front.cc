#include "front/front.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "front/replica_requests.h"
#include "front/target.h"
#include "names/address.h"

namespace sandboxctl::front {
namespace {

/// Without its port, its brackets or a last dot.
std::string host_of(const Exchange& exchange) {
  std::string_view host = exchange.header("Host").value_or("");
  host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  if (host.ends_with('.')) host.remove_suffix(1);
  return to_lower(host);
}

bool is_sandbox_host(std::string_view host) {
  constexpr size_t kIdLength = 20;
  const auto parts = split(host.substr(0, host.find('.')), '-');
  return parts.size() == 2 && parse_integer<uint64_t>(parts[0]) && parts[1].size() == kIdLength;
}

bool takes_method(const Route& route, std::string_view method) {
  return route.method == "*" || route.method == method || (route.method == "GET" && method == "HEAD");
}

}  // namespace

void Front::add(std::string_view group, std::vector<Route> routes) {
  for (Route& route : routes) {
    route.group = group;
    routes_.push_back(std::move(route));
  }
}

// A page whose own name has been pointed at this address sends that name. Under TLS the certificate stops it.
bool Front::is_own_host(std::string_view host) const {
  return settings_.is_tls || host.empty() || host == "localhost" || names::IpAddress::parse(host) ||
         std::ranges::count(settings_.hostnames, host) > 0;
}

void Front::dispatch(Exchange& exchange) {
  if (is_question_of_replica(exchange)) return answer_replica(manager_, exchange);
  const std::string host = host_of(exchange);
  // Such a name is let through under any domain because its routes take a token. The metrics take none.
  const bool has_sandbox_host = !exchange.is_for_metrics() && is_sandbox_host(host);
  if (!has_sandbox_host && !is_own_host(host)) {
    return exchange.refuse({421, "unknown_host", "this server does not go by that name; give it with --hostname"});
  }
  const bool is_for_sandbox = has_sandbox_host || exchange.header("E2b-Sandbox-Id");
  std::vector<std::string> other_methods;
  for (const Route& route : routes_) {
    if (exchange.is_for_metrics() && route.group != "status") continue;
    auto parameters = match_path(route.pattern, exchange.path());
    if (!parameters || (route.applies ? !route.applies(exchange) : is_for_sandbox)) continue;
    if (!takes_method(route, exchange.request().method)) {
      other_methods.push_back(route.method);
      continue;
    }
    exchange.parameters_ = *std::move(parameters);
    return route.roles.needs_key() ? authenticate(exchange, route) : route.handler(exchange);
  }
  if (other_methods.empty()) return exchange.refuse({404, "no_such_route", "this server has no such route"});
  exchange.refuse({405, "wrong_method", "this route takes " + join(other_methods, " or ")});
}

api::Outcome<Secret> Front::find_key(const Exchange& exchange) const {
  constexpr std::string_view kBearer = "bearer ";
  if (const auto key = exchange.header("X-API-Key")) return Secret(*key);
  const std::string_view authorization = exchange.header("Authorization").value_or("");
  if (equals_ignoring_case(authorization.substr(0, kBearer.size()), kBearer)) {
    return Secret(trim(authorization.substr(kBearer.size())));
  }
  for (const KeyFinder& finder : key_finders_) {
    if (Secret found = TRY(finder(exchange)); !found.empty()) return found;
  }
  return api::refuse(401, "no_key", "give an API key in the header X-API-Key; `sandboxctl keys create` makes one");
}

// The manager checks again with each question. This keeps a stranger's body from being read at all.
void Front::authenticate(Exchange& exchange, const Route& route) {
  auto key = find_key(exchange);
  if (!key) return exchange.refuse(key.error());
  exchange.key_ = *std::move(key);
  exchange.ask(api::WhoAmI{}, [&exchange, &route](api::Caller caller) {
    if (const auto allowed = api::check_role(caller.role, route.roles); !allowed) {
      // Above all for an agent's key that tries to approve, of which the manager never hears.
      std::ignore =
          write_all(STDERR_FILENO, strf("the key {} of {} was refused {} {}, for its role\n", caller.key_id,
                                        caller.tenant, route.method, printable(exchange.path().substr(0, 100))));
      return exchange.refuse(allowed.error());
    }
    exchange.caller_ = std::move(caller);
    route.handler(exchange);
  });
}

}  // namespace sandboxctl::front
