// Whether a local MCP server's routes lie within the agent's. At run time each request must pass both all the same.

#include <algorithm>

#include "base/text.h"
#include "policy/mcp_reach.h"

namespace sandboxctl::policy {
namespace {

using Segments = std::span<const std::string_view>;

/// Whether `outer` matches all that `inner` does, as far as their segments show.
bool segments_cover(Segments outer, Segments inner) {
  std::vector<bool> reached(inner.size() + 1);
  reached[0] = true;
  for (const std::string_view segment : outer) {
    std::vector<bool> next(reached.size());
    for (size_t taken = 0; taken < next.size(); ++taken) {
      if (segment == "**") {
        next[taken] = reached[taken] || (taken > 0 && next[taken - 1]);
      } else if (taken > 0 && reached[taken - 1]) {
        const std::string_view other = inner[taken - 1];
        next[taken] = segment == other || (segment == "*" && other != "**" && !other.empty());
      }
    }
    reached = std::move(next);
  }
  return reached.back();
}

bool pattern_covers(std::string_view outer, std::string_view inner) {
  return segments_cover(split(outer, '/'), split(inner, '/'));
}

bool all_covered(const std::vector<std::string>& outer, const std::vector<std::string>& inner) {
  return std::ranges::all_of(inner, [&](const std::string& one) {
    return std::ranges::any_of(outer, [&](const std::string& wide) { return pattern_covers(wide, one); });
  });
}

bool lies_within(const Route& route, const std::vector<Route>& agents) {
  std::vector<const Route*> near;
  for (const Route& other : agents) {
    if (other.scheme == route.scheme && other.port == route.port && other.host.covers(route.host) &&
        (route.capability.empty() || route.capability == other.capability) && (other.websocket || !route.websocket)) {
      near.push_back(&other);
    }
  }
  if (const auto& git = route.git) {
    return std::ranges::any_of(near, [&](const Route* other) {
      return other->git && all_covered(other->git->repositories, git->repositories) &&
             (other->git->fetch || !git->fetch) && all_covered(other->git->push, git->push);
    });
  }
  for (const std::string& method : route.methods) {
    for (const names::PathPattern& path : route.paths) {
      const auto covers = [&](const Route* other) {
        return std::ranges::count(other->methods, method) > 0 &&
               std::ranges::any_of(other->paths,
                                   [&](const auto& wide) { return pattern_covers(wide.str(), path.str()); });
      };
      if (std::ranges::none_of(near, covers)) return false;
    }
  }
  return !near.empty();
}

}  // namespace

Result<> check_routes_within(const Network& server, const Network& agent, int line) {
  const auto wider = [&](const auto& route) {
    const int own_line = parse_integer<int>(route.origin.substr(route.origin.rfind(':') + 1)).value_or(line);
    return fail_at(own_line, strf("this route to {} gives the server more than the agent has", route.host.str()),
                   "a server never has a wider network or more credentials than the agent: narrow the route, or give\n"
                   "the agent one with the same host, port, methods, paths and capability");
  };
  for (const Route& route : server.routes) {
    if (!lies_within(route, agent.routes)) return wider(route);
  }
  for (const Tunnel& tunnel : server.tunnels) {
    const auto covers = [&](const Tunnel& other) {
      return other.port == tunnel.port && other.host.covers(tunnel.host) &&
             (other.kind == Tunnel::Kind::kTcp || tunnel.kind == other.kind);
    };
    if (std::ranges::none_of(agent.tunnels, covers)) return wider(tunnel);
  }
  return {};
}

}  // namespace sandboxctl::policy
