#include "authoring/suggest.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "decide/rules.h"
#include "names/address_class.h"
#include "names/git.h"
#include "policy/json_values.h"
#include "policy/load.h"
#include "policy/values.h"

namespace sandboxctl::authoring {
namespace {

namespace json = boost::json;
using decide::Reason;
using Texts = std::set<std::string>;

bool is_for(const Need& need, std::initializer_list<Reason> reasons) {
  return std::ranges::any_of(reasons, [&](Reason reason) { return to_string(reason) == need.reason; });
}

constexpr std::array kForWantOfAnEntry{
    Reason::kNameNotAllowed, Reason::kHostNotAllowed,      Reason::kPortNotAllowed,       Reason::kMethodNotAllowed,
    Reason::kPathNotAllowed, Reason::kWebsocketNotAllowed, Reason::kRepositoryNotAllowed, Reason::kFetchNotAllowed,
    Reason::kRefNotAllowed,  Reason::kCommandNotAllowed,   Reason::kToolNotAllowed};

/// Whether a longer list in the policy is what it lacked.
bool lacks_an_entry(const Need& need) {
  return need.reason == "approved" ||
         std::ranges::any_of(kForWantOfAnEntry, [&](Reason one) { return is_for(need, {one}); });
}

std::string why_no_entry_helps(const Need& need) {
  if (is_for(need, {Reason::kDirectConnection})) return "no policy allows an address; use a name";
  if (is_for(need, {Reason::kAddressNotAllowed})) return "the name resolves inward; see network.internal";
  if (is_for(need, {Reason::kLabelNotAccepted})) {
    return strf("add `accepts` at {} only if that host may see what was read", need.rule);
  }
  if (is_for(need, {Reason::kPushNotAllowed})) return "the log has no ref; list those meant under the route's git.push";
  if (is_for(need, {Reason::kApprovalDenied})) return "the approver said no";
  if (is_for(need, {Reason::kApprovalRequired, Reason::kApprovalTimeout, Reason::kTooManyApprovals})) {
    return strf("{} wants an approval, and none came", need.rule);
  }
  if (is_for(need, {Reason::kServerNotDeclared})) return "the log does not say how to start or reach that server";
  if (is_for(need, {Reason::kToolNotPinned, Reason::kToolChanged})) return "review it, and run `sandboxctl mcp pin`";
  if (is_for(need, {Reason::kInvalidArguments})) return "the tool's own schema refuses the arguments";
  if (need.rule == decide::kBuiltInRule) return "no policy can allow it";
  return strf("it was refused on purpose, by {}", need.rule);
}

/// The log marks a value that it cut, and writes a byte that is not UTF-8 with a backslash.
bool is_logged_exactly(std::string_view text) { return !text.contains('\\') && !text.ends_with(" more bytes]"); }

/// The loader has the last word on what an entry may be.
Result<> check_loads(const std::string& list, json::value entry) {
  const std::string yaml = to_yaml({.additions = {{list, {Addition{std::move(entry)}}}}});
  const auto loaded = policy::parse_policy(yaml, "", "/", Environment());
  if (loaded) return {};
  const std::string& message = loaded.error().message;
  return fail("a policy cannot say it:" + message.substr(std::min(message.find(' '), message.size())));
}

json::array text_list(const Texts& texts) { return policy::array_of(texts, policy::json_text); }

struct Site {
  std::string section;  // "https", "http" or "tcp".
  names::HostName host;
  uint16_t port;

  auto operator<=>(const Site&) const = default;

  std::string list() const { return strf("network.{}.allow", section); }
  json::object entry() const {
    json::object made{{"host", host.str()}};
    if (section == "tcp" || port != (section == "https" ? 443 : 80)) made["port"] = port;
    return made;
  }
};

class Suggester {
 public:
  explicit Suggester(const policy::Policy& policy) : policy_(policy), rules_(policy.network) {}

  /// Whether it is now to be met. An error says why it is left out.
  Result<bool> consider(const Need& need) {
    const auto host = names::HostName::parse(need.host);
    if (host && need.action != "dns:query") reached_.insert(*host);
    if (is_for(need, {Reason::kToolNotAllowed, Reason::kFeatureNotAllowed}) ||
        (need.reason == "approved" && !need.server.empty()))
      return add_to_server(need);
    if (!lacks_an_entry(need)) return fail(why_no_entry_helps(need));
    // An approved program is listed already, under some name.
    if (need.action == "process:exec") return need.reason != "approved" && TRY(add_program(need.path));
    if (!host || names::is_metadata_name(*host)) return fail("no policy can allow it");
    const Site site{need.action == "net:connect" ? "tcp" : need.scheme, *host, need.port};
    if (need.action == "dns:query") {
      if (rules_.dns_query(*host)) return false;
      looked_up_.insert(*host);
      return true;
    }
    if (need.action == "net:connect") return add_tunnel(site);
    if (site.section != "https" && site.section != "http") return fail("the log does not say enough of it");
    if (rules_.find_tunnel(*host, site.port) != nullptr) return false;
    if (!is_logged_exactly(need.path) || !is_logged_exactly(need.ref)) return fail("the log does not hold it exactly");
    if (need.path.contains('*') || to_lower(need.path).contains("%2a")) {
      return fail("in a policy, the * in its path would be a wildcard");
    }
    return add_request(site, need);
  }

  const std::map<std::string, Texts>& tools() const { return tools_; }

  std::map<std::string, std::vector<Addition>> additions() {
    for (const auto& [key, paths] : paths_by_methods()) {
      const auto& [site, websocket, methods] = key;
      json::object entry = site.entry();
      entry["methods"] = text_list(methods);
      entry["paths"] = text_list(paths);
      if (websocket) entry["websocket"] = true;
      add(site, std::move(entry),
          has_credential(site) ? "Other routes to this host add a credential. This adds none." : "");
    }
    for (const auto& [key, access] : git_) {
      json::object git{{"repositories", text_list({key.second})}};
      if (access.fetch) git["fetch"] = true;
      if (!access.refs.empty()) git["push"] = text_list(access.refs);
      json::object entry = key.first.entry();
      entry["git"] = std::move(git);
      add(key.first, std::move(entry), "");
    }
    for (const Site& site : tunnels_) {
      add(site, site.entry(), "Raw TCP is not inspected. If this is HTTP, use an https or http route with the port.");
    }
    for (const names::HostName& host : looked_up_) {
      if (has_route(host)) to_resolve_.insert(host.str());
      if (has_route(host) || reached_.contains(host)) continue;
      const Site site{"https", host, 443};
      add(site, site.entry(), "A guess: only the lookup was seen. It allows GET and HEAD of any path.");
    }
    // Where the key is absent the routes' hosts resolve, and adding it would stop the others.
    if (std::ranges::count(policy_.settings, "network.dns.allow", &policy::Setting::key) > 0) {
      for (const std::string& name : to_resolve_) out_["network.dns.allow"].push_back({policy::json_text(name)});
    }
    for (const std::string& program : programs_) out_["execution.commands"].push_back({policy::json_text(program)});
    return std::move(out_);
  }

 private:
  struct GitAccess {
    bool fetch = false;
    Texts refs;
  };

  void add(const Site& site, json::object entry, std::string comment) {
    out_[site.list()].push_back({std::move(entry), std::move(comment)});
    if (!rules_.dns_query(site.host)) to_resolve_.insert(site.host.str());
  }

  bool any_route(const names::HostName& host, const auto& test) const {
    return std::ranges::any_of(policy_.network.routes,
                               [&](const policy::Route& route) { return route.host.matches(host) && test(route); });
  }
  bool has_credential(const Site& site) const {
    return any_route(site.host, [](const policy::Route& route) { return !route.capability.empty(); });
  }
  bool has_route(const names::HostName& host) const {
    return any_route(host, [](const auto&) { return true; }) ||
           std::ranges::any_of(policy_.network.tunnels, [&](const auto& tunnel) { return tunnel.host.matches(host); });
  }

  Result<bool> add_program(const std::string& program) {
    const auto& listed = policy_.execution.commands;
    if (!listed || std::ranges::count(*listed, program, &policy::Command::name) > 0) return false;
    if (!is_logged_exactly(program)) return fail("the log does not hold it exactly");
    if (!program.starts_with('/') || program.ends_with(" (deleted)")) return fail("the program has no path");
    if (const std::string name = last_component(program); name.starts_with("ld-") && name.contains(".so")) {
      return fail("the dynamic loader can run any program");
    }
    TRY(check_loads("execution.commands", policy::json_text(program)));
    programs_.insert(program);
    return true;
  }

  Result<bool> add_to_server(const Need& need) {
    const auto server = std::ranges::find(policy_.mcp.servers, need.server, &policy::McpServer::name);
    if (server == policy_.mcp.servers.end()) return fail("the policy does not declare that server");
    if (need.rule == decide::kBuiltInRule) return fail("no policy can allow it");
    if (is_for(need, {Reason::kFeatureNotAllowed}))
      return fail(strf("turn its feature on under mcp.servers.{}.allow only if it is needed", server->name));
    if (std::ranges::count(server->tools, need.tool, &policy::McpTool::name) > 0) return false;
    if (!is_logged_exactly(need.tool)) return fail("the log does not hold it exactly");
    TRY(policy::check_line(need.tool));
    tools_[server->name].insert(need.tool);
    return true;
  }

  Result<bool> add_tunnel(const Site& site) {
    if (rules_.net_connect(site.host, site.port)) return false;
    TRY(check_loads(site.list(), site.entry()));
    tunnels_.insert(site);
    return true;
  }

  Result<bool> add_request(const Site& site, const Need& need) {
    const auto path = names::RequestPath::parse(need.path);
    if (!path) return fail("no policy can allow it");
    const auto scheme = site.section == "https" ? policy::Scheme::kHttps : policy::Scheme::kHttp;
    const bool has_git_rules =
        any_route(site.host, [&](const auto& route) { return route.git && route.port == site.port; });
    if (!need.ref.empty() || is_for(need, {Reason::kRepositoryNotAllowed, Reason::kFetchNotAllowed})) {
      return add_git(site, scheme, need);
    }
    if (has_git_rules && (names::names_git_service(*path, "") || need.path.ends_with("/info/refs"))) {
      return fail("only the host's git rules can allow it");
    }
    const auto now = rules_.http_request({scheme, site.host, site.port, need.method, *path, "", need.websocket});
    if (now) return false;
    if (has_git_rules || need.path.ends_with("/graphql")) {
      const auto advice = decide::instead_of_graphql(policy_.network, site.host, *path);
      if (advice) return fail(*advice);
    }
    if (need.method != to_upper(need.method)) return fail("a policy's methods are in capitals");
    json::object entry = site.entry();
    entry["methods"] = text_list({need.method});
    entry["paths"] = text_list({path->str()});
    TRY(check_loads(site.list(), std::move(entry)));
    methods_[{site, need.websocket, path->str()}].insert(need.method);
    return true;
  }

  // The log has no query, so a refused look at a repository's refs is taken for the start of a fetch.
  Result<bool> add_git(const Site& site, policy::Scheme scheme, const Need& need) {
    const bool is_push = !need.ref.empty();
    const std::string_view method = is_push ? "POST" : std::string_view(need.method);
    const std::string_view query = method == "GET" ? "service=git-upload-pack" : "";
    const auto path = TRY(names::RequestPath::parse(need.path + (is_push ? "/git-receive-pack" : "")));
    const auto target = names::git_target(method, path, query);
    if (!target || is_push != (target->service == names::GitService::kPush) ||
        (is_push && !names::check_ref_name(need.ref))) {
      return fail("the log does not say enough of it");
    }
    const decide::HttpRequest request{scheme, site.host, site.port, method, path, query};
    const auto now = rules_.http_request(request);
    if (now && (now->git != decide::GitService::kPush || rules_.git_push(request, need.ref))) return false;

    json::object git{{"repositories", text_list({target->repository})}};
    if (is_push) git["push"] = text_list({need.ref});
    json::object entry = site.entry();
    entry["git"] = std::move(git);
    TRY(check_loads(site.list(), std::move(entry)));
    GitAccess& access = git_[{site, target->repository}];
    access.fetch |= !is_push;
    if (is_push) access.refs.insert(need.ref);
    return true;
  }

  /// A route allows each of its methods on each of its paths, so only paths with the same methods share one.
  std::map<std::tuple<Site, bool, Texts>, Texts> paths_by_methods() const {
    std::map<std::tuple<Site, bool, Texts>, Texts> grouped;
    for (const auto& [key, methods] : methods_) {
      const auto& [site, websocket, path] = key;
      grouped[{site, websocket, methods}].insert(path);
    }
    return grouped;
  }

  const policy::Policy& policy_;
  const decide::Rules rules_;
  std::map<std::tuple<Site, bool, std::string>, Texts> methods_;  // By site, WebSocket and path.
  std::map<std::pair<Site, std::string>, GitAccess> git_;         // By site and repository.
  std::set<Site> tunnels_;
  std::set<names::HostName> looked_up_;
  std::set<names::HostName> reached_;  // Those of which more than a lookup was seen.
  Texts to_resolve_;
  Texts programs_;
  std::map<std::string, Texts> tools_;  // By server.
  std::map<std::string, std::vector<Addition>> out_;
};

}  // namespace

bool may_be_suggested(decide::Reason reason) { return std::ranges::count(kForWantOfAnEntry, reason) > 0; }

Suggestion suggest(const Needs& needs, const policy::Policy& policy) {
  Suggester suggester(policy);
  Suggestion suggestion;
  for (const auto& [need, labels] : needs.all) {
    const auto added = suggester.consider(need);
    if (!added) {
      suggestion.left_out.push_back({need.text(), need.reason, added.error().message});
    } else if (*added && !labels.empty() && need.action != "process:exec") {
      suggestion.left_out.push_back(
          {"`accepts` for " + need.text(), need.reason,
           strf("the sandbox held {}, so its route stays closed; accept that only if the host may see it", labels)});
    }
  }
  if (needs.unlisted > 0) {
    suggestion.left_out.push_back({strf("{} more records", needs.unlisted), "too_many",
                                   strf("only the first {} different ones are read", kMaxNeeds)});
  }
  suggestion.additions = suggester.additions();
  suggestion.tools = suggester.tools();
  return suggestion;
}

}  // namespace sandboxctl::authoring
