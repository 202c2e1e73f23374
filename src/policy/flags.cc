#include "policy/flags.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Result<> for_flag(std::string_view flag, Result<> result) {
  if (!result) return fail_within(flag, result.error());
  return {};
}

/// A shell does not expand the `~` in `--input=~/data` or `HOST=file:~/key`.
Result<std::string> typed_path(std::string_view path, const Environment& caller) {
  if (path.empty()) return fail("the path is empty", "check that any shell variable in it is set");
  return absolute_path(TRY(expand_home(path, caller)));
}

// No message here repeats what follows the '=', which may be the secret itself.
Result<> add_credential(Policy& policy, std::string_view argument, const Environment& caller) {
  const size_t equals = argument.find('=');
  const std::string_view source = equals == std::string_view::npos ? "" : argument.substr(equals + 1);
  if (!source.starts_with("env:") && !source.starts_with("file:")) {
    return fail("it takes HOST=env:NAME or HOST=file:PATH",
                "say where the secret is, and never give the secret itself: api.example.com=env:API_KEY");
  }
  TRY(check_host(argument.substr(0, equals)));
  const names::HostName host = TRY(names::HostName::parse(argument.substr(0, equals)));

  // No declared name can hold a colon, so this one is free.
  Capability capability{.name = "credential:" + host.str(), .origin = "--credential"};
  capability.audience.emplace_back(host);
  const std::string_view where = source.substr(source.find(':') + 1);
  if (source.starts_with("env:")) {
    TRY(check_variable(where));
    capability.source = EnvSource{std::string(where)};
    // One key may serve several hosts. The variable then keeps the first placeholder.
    const Capability* owner = placeholder_owner(policy, where);
    if (owner == nullptr || owner->origin != capability.origin) {
      TRY(check_free_for_placeholder(policy, where));
      capability.placeholder_env.emplace_back(where);
    }
  } else {
    std::string path = TRY(typed_path(where, caller));
    capability.source = FileSource{std::move(path)};
  }

  std::vector<Route> routes;
  bool bound = false;
  for (const Route& route : policy.network.routes) {
    if (route.scheme != Scheme::kHttps || !route.host.matches(host)) {
      routes.push_back(route);
      continue;
    }
    if (!route.capability.empty()) {
      return fail(
          strf("the route to {} at {} already has the capability '{}'", host.str(), route.origin, route.capability),
          "drop the flag, or remove that capability from the route");
    }
    bound = true;
    routes.push_back(route);
    routes.back().host = names::HostPattern(host);
    routes.back().capability = capability.name;
    if (route.host.is_wildcard()) routes.push_back(route);  // For its other hosts, as it was.
  }
  // A remote MCP server's one route is its URL. A local server gets a credential only from the policy.
  for (size_t i = 0; i < policy.mcp_reach.size(); ++i) {
    if (policy.mcp.servers[i].is_local()) continue;
    Route& route = policy.mcp_reach[i].network.routes.front();
    if (route.scheme == Scheme::kHttps && route.host.matches(host) && route.capability.empty()) {
      route.capability = capability.name;
      bound = true;
    }
  }
  if (!bound) {
    return fail(strf("the policy has no https route to {}, and a credential grants no access", host.str()),
                strf("add `- host: {}` under network.https.allow", host.str()));
  }
  policy.network.routes = std::move(routes);
  policy.credentials.capabilities.push_back(std::move(capability));
  return {};
}

Result<> set_variable(Policy& policy, std::string_view argument) {
  const size_t equals = argument.find('=');
  const std::string_view name = argument.substr(0, equals);
  if (equals == std::string_view::npos) {
    return fail("it takes NAME=VALUE",
                "give the value too, as in --env LANG=\"$LANG\"; for a secret, use --credential");
  }
  TRY(check_variable(name));
  if (const Capability* owner = placeholder_owner(policy, name)) {
    return fail(strf("{} holds the placeholder of '{}'", name, owner->name),
                "drop the flag: the gateway adds the real value outside the sandbox");
  }
  std::erase_if(policy.sandbox.env, [&](const Variable& variable) { return variable.name == name; });
  policy.sandbox.env.push_back({std::string(name), std::string(argument.substr(equals + 1))});
  return {};
}

Result<> add_input(Policy& policy, std::string_view argument, const Environment& caller) {
  const size_t colon = argument.rfind(':');
  Grant grant{.origin = "--input"};
  grant.source = TRY(typed_path(argument.substr(0, colon), caller));
  std::string inside(colon == std::string_view::npos ? "" : argument.substr(colon + 1));
  if (inside.empty()) {
    inside = last_component(normal_path(grant.source));
  } else {
    inside = TRY(expand_home(inside, caller));
  }
  const std::string& workspace = policy.sandbox.workspace.path;
  grant.path = normal_path(join_path(workspace, inside));
  if (!inside.starts_with('/') && !path_beneath(grant.path, workspace)) {
    return fail(strf("'{}' leads out of the workspace", inside), "give an absolute path for a place outside it");
  }
  return add_grant(policy, std::move(grant));
}

Result<> set_tier(Policy& policy, std::string_view argument) {
  const Tier tier = TRY(parse_tier(argument));
  if (tier < policy.sandbox.min_tier) {
    return fail(strf("{} is below the policy's sandbox.min_tier", to_string(tier)),
                strf("use {} or a stronger tier", to_string(policy.sandbox.min_tier)));
  }
  policy.sandbox.tier = tier;
  return {};
}

}  // namespace

Result<> apply_credential_flag(Policy& policy, std::string_view argument, const Environment& caller) {
  return for_flag("--credential", add_credential(policy, argument, caller));
}

Result<> apply_env_flag(Policy& policy, std::string_view argument) {
  return for_flag("--env", set_variable(policy, argument));
}

Result<> apply_input_flag(Policy& policy, std::string_view argument, const Environment& caller) {
  return for_flag("--input", add_input(policy, argument, caller));
}

Result<> apply_tier_flag(Policy& policy, std::string_view argument) {
  return for_flag("--tier", set_tier(policy, argument));
}

}  // namespace sandboxctl::policy
