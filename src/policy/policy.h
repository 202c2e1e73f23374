#pragma once

/// A checked policy. The loader makes one; after that it is only read. Every struct here is a plain aggregate, so that
/// base/wire.h can carry the broker's share of it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "names/address.h"
#include "names/host.h"
#include "names/request_path.h"
#include "policy/approvals.h"
#include "policy/audit.h"
#include "policy/budgets.h"
#include "policy/conditions.h"
#include "policy/credentials.h"
#include "policy/mcp.h"
#include "policy/origin.h"
#include "policy/persistence.h"

namespace sandboxctl::policy {

inline constexpr size_t kMaxGrants = 1000;
inline constexpr size_t kMaxCommands = 1000;
inline constexpr size_t kMaxLabels = 16;  ///< In filesystem.labels. Each takes one of the user's inotify queues.
inline constexpr size_t kMaxRoutes = 10'000;
inline constexpr size_t kMaxRoutePorts = 64;  ///< Different ones, over all routes: the gateway listens on each.

/// In order of strength.
enum class Tier { kContainer, kGvisor, kMicrovm, kKubernetes, kKata, kMaxValue = kKata };

/// The name that users type, such as "container".
std::string_view to_string(Tier tier);
std::vector<std::string> tier_names();
Result<Tier> parse_tier(std::string_view name);

struct Identity {
  std::string tenant = "default";
  std::string agent;
  std::string workflow;
};

struct Variable {
  std::string name;
  std::string value;
};

/// One entry of sandbox.files.
struct InsideFile {
  std::string path;  ///< Absolute, or starting with "~/" for the sandbox's own HOME.
  std::string content;
};

struct Workspace {
  std::string path = "/workspace";  ///< Absolute and normal.
  std::optional<uint64_t> max_bytes;
};

/// An absent limit is not applied. Each is at least 1, apart from outbound_bytes_max.
struct Resources {
  std::optional<uint64_t> cpu_millis;
  std::optional<uint64_t> memory_mb;
  std::optional<uint64_t> pids_max;
  std::optional<uint64_t> open_files_max;
  std::optional<uint64_t> wall_time_seconds;
  std::optional<uint64_t> outbound_bytes_max;
  std::optional<uint64_t> bandwidth_bytes_per_second;
};

struct Sandbox {
  std::string name = "sandbox";
  Tier tier = Tier::kContainer;
  Tier min_tier = Tier::kContainer;
  Identity identity;
  std::vector<Variable> env;
  Workspace workspace;
  Resources resources;
  std::vector<InsideFile> files;
  std::optional<std::string> image;  ///< A name given to `image import`.
};

/// One entry of filesystem.allow. Each is readable.
struct Grant {
  std::string path;    ///< Inside; absolute and normal, with `~` expanded.
  std::string source;  ///< On the host; absolute. Empty for the sandbox's own folders: in the workspace or /tmp.
  bool writable = false;
  Origin origin;
};

/// One entry of filesystem.deny.
struct DeniedPath {
  std::string glob;  ///< Absolute and normal, with `~` expanded. Within a name: `*`, `?`, `[...]`. As a name: `**`.
  Origin origin;
};

/// One entry of filesystem.labels.
struct Label {
  std::string name;
  std::vector<std::string> globs;  ///< As in DeniedPath.
  Origin origin;
};

struct Filesystem {
  std::vector<Grant> allow;
  std::vector<DeniedPath> deny;
  std::vector<Label> labels;
};

/// One entry of execution.commands.
struct Command {
  std::string name;  ///< To look up in PATH, or with a slash a path inside.
  bool approval = false;
  Origin origin;
};

/// Where `sandbox-mcp` is inside, on the read-only root.
inline constexpr std::string_view kMcpRelay = "/etc/sandboxctl/bin/sandbox-mcp";

struct Execution {
  std::optional<std::vector<Command>> commands;  ///< With the key absent, any program.
  Origin commands_origin;
  std::optional<Origin> install_denied_at;    ///< Where `package_install: deny` stands.
  std::optional<Origin> launchers_denied_at;  ///< Where `local_mcp_servers` stands, with either value.
  bool has_mcp_relay = false;                 ///< The policy declares MCP servers, so kMcpRelay is there, and may run.
};

enum class Scheme { kHttp, kHttps, kMaxValue = kHttps };

/// What a route allows of git's smart HTTP protocol.
struct GitRules {
  std::vector<std::string> repositories;  ///< Patterns, as in names/git.h: "acme/app".
  bool fetch = false;
  std::vector<std::string> push;  ///< Patterns for whole refs: "refs/heads/agent/**".
};

/// One inspected entry of network.https.allow or network.http.allow, with every default filled in. Empty lists allow
/// nothing. Routes may overlap. Of those that match one request, all that have a capability have the same one, and it
/// applies.
struct Route {
  Scheme scheme;
  names::HostPattern host;
  uint16_t port;
  std::vector<std::string> methods;       ///< Upper case. HEAD is here wherever GET is.
  std::vector<names::PathPattern> paths;  ///< `/**` if the policy gives none.
  std::string capability;                 ///< A name in Credentials::capabilities, or empty.
  Origin origin;
  bool websocket = false;
  std::optional<GitRules> git;           ///< With it, `methods` and `paths` are empty.
  std::vector<std::string> remove_json;  ///< JSON Pointers, in which a segment `*` is every member or item.
  Conditions conditions;
};

/// A route whose bytes are relayed unread. No Route has a host and port in common with one.
struct Tunnel {
  enum class Kind {
    kTcp,          ///< An entry of network.tcp.allow.
    kPassthrough,  ///< `tls: passthrough`: it must start with a TLS hello that names the host.
    kMaxValue = kPassthrough,
  };

  Kind kind;
  names::HostPattern host;
  uint16_t port;
  Origin origin;
  Conditions conditions;
};

/// One entry of network.upstream.tls. No two have a host in common. The paths are the host's: absolute, or empty.
struct UpstreamTls {
  names::HostPattern host;
  std::string ca_file;             ///< The only authorities that are trusted for this host.
  std::string client_certificate;  ///< Set if and only if client_key is.
  std::string client_key;
  Origin origin;
};

struct Upstream {
  std::vector<UpstreamTls> tls;
  bool proxy_resolves_names = false;  ///< A parent proxy is given names, and not addresses that were checked here.
};

struct ResolvableName {
  names::HostPattern host;
  Origin origin;
};

/// The URL of a remote MCP server, which no route opens.
struct McpEndpoint {
  std::string server;
  names::HostName host;
  names::RequestPath path;
  Origin origin;
};

struct Network {
  std::vector<ResolvableName> dns;  ///< network.dns.allow, or with that key absent the hosts of the routes.
  std::vector<Route> routes;
  std::vector<names::IpPrefix> internal;
  std::vector<Tunnel> tunnels;
  Upstream upstream;
  std::vector<McpEndpoint> mcp_endpoints;

  /// Whether the gateway may ever dial.
  bool has_routes() const { return !routes.empty() || !tunnels.empty() || !mcp_endpoints.empty(); }
};

/// What an MCP server itself may reach. It is never more than the agent may, but for a remote server's own URL.
struct McpReach {
  std::string server;
  std::vector<Variable> env;
  std::optional<std::vector<Grant>> files;  ///< The agent's folders that it sees, with no source; if absent, all.
  std::vector<DeniedPath> deny;             ///< Besides the agent's.
  Network network;                          ///< For a remote server, one route: its URL.
};

/// The file that the key `rules` names.
struct RulesFile {
  std::string path;  ///< Absolute.
  Origin origin;
  std::vector<std::string> labels;  ///< All that the policy can confer, for checking the rules.
  std::optional<std::string> text;  ///< load_policy() reads and checks it; parse_policy() opens no file.
};

/// Something that is allowed, but is probably not what the author meant.
struct Warning {
  std::string code;  ///< Stable and snake_case: "unused_capability".
  Origin origin;
  std::string message;
  std::string remedy;
};

/// One key of the file with all that is under it, in a spelling that layout, comments and the order of keys leave
/// alone.
struct Setting {
  std::string key;  ///< Dotted, and at most three deep: "network.https.allow".
  std::string value;

  auto operator<=>(const Setting&) const = default;
};

/// The default value is the policy of a run without --policy.
struct Policy {
  std::string file;  ///< Absolute; empty for the default policy and for one that came through a pipe.
  std::string hash;  ///< SHA-256, in hex, of the file's bytes and then its rules'; empty for the default policy.
  Sandbox sandbox;
  Filesystem filesystem;
  Network network;
  Credentials credentials;
  Execution execution;
  std::optional<RulesFile> rules;
  std::vector<McpReach> mcp_reach;  ///< One for each MCP server, in their order.
  Approvals approvals;
  Budgets budgets;
  Persistence persistence;
  Mcp mcp;
  Audit audit;
  /// Absolute paths of the files, existing or not, that belong to the policy: itself, its rules and its lock file.
  std::vector<std::string> own_files;
  std::vector<Warning> warnings;  ///< Those that only the text shows. warnings.h gives them all.
  std::vector<Setting> settings;  ///< Sorted. For telling what has changed between two files.
};

}  // namespace sandboxctl::policy
