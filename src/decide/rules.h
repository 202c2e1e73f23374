#pragma once

#include <string>
#include <vector>

#include "decide/denial.h"
#include "decide/git_rules.h"
#include "decide/host_index.h"
#include "policy/policy.h"
#include "rules/value.h"

namespace sandboxctl::decide {

class Consent;

struct HttpRequest {
  policy::Scheme scheme;
  const names::HostName& host;
  uint16_t port;
  std::string_view method;  ///< As sent; case counts.
  const names::RequestPath& path;
  std::string_view query;               ///< Without its `?`. Of the log, it goes into the keyed hash only.
  bool websocket = false;               ///< It asks to become a WebSocket.
  const rules::Value* body = nullptr;   ///< Its fields, which are required where Decider::needs_body() says so.
  std::optional<uint64_t> body_length;  ///< As stated.
  std::string_view user_agent;
  const Consent* consent = nullptr;  ///< What Decider::ask() gave for this very request.
};

/// The rule that allows something. The views are into the Rules.
struct Match {
  std::string_view rule;
  std::string_view capability;
  std::vector<std::string_view> remove_json;
  GitService git = GitService::kNone;
  std::vector<const policy::Conditions*> conditions;  ///< Of every route that matches.
  std::vector<policy::ApprovalKind> needs;            ///< The approvals that it needs, which the Decider adds.
};

/// What a policy's network section allows. It is pure: it records nothing and remembers nothing.
class Rules {
 public:
  /// With a `ceiling`, which outlives it, nothing is allowed that the ceiling does not allow too at that moment. The
  /// ceiling's conditions and filters are added, and a capability is injected only where both name it.
  explicit Rules(policy::Network network, const Rules* ceiling = nullptr);

  const policy::Network& network() const { return network_; }

  Decision<Match> dns_query(const names::HostName& host) const;

  /// Of the routes that match, the deciding one is the first with a capability, or else the first. Where a
  /// host and port has git rules, they alone judge what looks like git, so that no wider route undoes them.
  Decision<Match> http_request(const HttpRequest& request) const;

  /// One ref of the push that `request` carries.
  Decision<Match> git_push(const HttpRequest& request, std::string_view ref) const;

  /// The TCP route to this host and port, else the pass-through route, else null.
  const policy::Tunnel* find_tunnel(const names::HostName& host, uint16_t port) const;
  Decision<Match> tunnel(const names::HostName& host, uint16_t port) const;

  Decision<Match> net_connect(const names::HostName& host, uint16_t port) const;
  Decision<Match> credential_issue(const policy::Capability& capability, const names::HostName& host) const;

 private:
  /// The routes of one host pattern, by the start of their paths.
  struct Site {
    std::vector<size_t> routes;
    /// Keyed by the plain segments before a path's first wildcard: "/v1" for "/v1/*/files", "" for "/**".
    RulesByText by_path;
    size_t longest_key = 0;
  };

  Decision<Match> own_request(const HttpRequest& request) const;
  std::vector<size_t> routes_of(const names::HostName& host) const;
  std::vector<size_t> candidates_for(const HttpRequest& request) const;
  GitRoutes git_routes_for(const HttpRequest& request) const;
  Denial explain(const HttpRequest& request) const;

  policy::Network network_;
  const Rules* ceiling_;
  HostIndex names_;
  HostIndex tunnel_index_;
  HostIndex git_index_;
  HostIndex site_index_;
  std::vector<Site> sites_;
};

std::string_view scheme_name(policy::Scheme scheme);

}  // namespace sandboxctl::decide
