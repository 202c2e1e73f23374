#include "policy/keys.h"

#include <algorithm>

#include "policy/audit_section.h"
#include "policy/key_builders.h"
#include "policy/policy.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

using Type = Key::Type;

Key sandbox_keys() {
  return section("sandbox", "The sandbox itself.", text_key("name", check_name, "Names the sandbox in the audit log."),
                 tier_key("tier", "The kind of boundary."), tier_key("min_tier", "--tier cannot go below it."),
                 text_key("image", check_line, "An imported image to use as the root."),
                 section("identity", "Who the run is for, as the audit log records it.", text_key("tenant", check_name),
                         text_key("agent", check_line), text_key("workflow", check_line)),
                 named("env", check_variable, "Variables to set inside.", text_key("", nullptr)),
                 named("files", check_inside_path, "Files to write inside, by path. Here ~ is the sandbox's own home.",
                       text_key("", nullptr)),
                 word_key("root_fs", {"read_only"}, "The root is always read-only."),
                 section("workspace", "The folder in which the command starts.",
                         text_key("path", check_workspace_path, "Where it is inside."),
                         flag_key("persistent", "Keep it between runs."),
                         whole_key("max_bytes", 1, kMostBytes, "A hard limit on its size.")),
                 section("resources", "Limits on the whole sandbox.",
                         // The kernel takes no quota under 1 ms in each 100, and no count of processes over 2^22.
                         whole_key("cpu_millis", 10, 10'000'000, "Thousandths of a CPU."),
                         whole_key("memory_mb", 1, kMostBytes >> 20, "Memory, in MiB."),
                         whole_key("pids_max", 1, 4'000'000, "Processes and threads."),
                         whole_key("open_files_max", 1, uint64_t{1} << 30, "Open files in each process."),
                         whole_key("wall_time_seconds", 1, kMostSeconds, "How long the run may take."),
                         whole_key("outbound_bytes_max", 0, kMostBytes, "All that is sent upstream."),
                         whole_key("bandwidth_bytes_per_second", 1, kMostBytes, "The rate of network traffic.")));
}

}  // namespace

Key filesystem_keys() {
  return section(
      "filesystem", "Which files the sandbox sees.",
      list_of(section("allow", "Files and folders to grant.",
                      required(text_key("path", check_inside_path, "Where it is inside.")),
                      text_key("source", check_host_path, "Where it is on the host, if elsewhere."),
                      flag_key("read", "Only true: `deny` hides a path."), flag_key("write", "False unless given."))),
      list_of(text_key("deny", check_glob, "Paths or globs that cannot be read, even in a granted folder.")),
      named("labels", check_name, "Labels that reading these paths confers.", list_of(text_key("", check_glob))));
}

namespace {

Key host_key() { return required(text_key("host", check_host, "A name, or *.example.com for every name below.")); }
Key accepts_key() { return list_of(text_key("accepts", check_name, "Labels under which this stays open.")); }
Key label_key() { return text_key("label", check_name, "A label that replies confer."); }
Key approval_key() { return word_key("approval", {"required"}, "A person must approve each use."); }
Key publish_key() { return flag_key("publish", "Its use counts as publishing."); }

Key route_keys(Scheme scheme) {
  Key route =
      section("allow", "Routes. A request passes if it matches one.", host_key(),
              whole_key("port", 1, 65535, "443 for https and 80 for http, unless given."),
              list_of(text_key("methods", check_method, "GET and HEAD unless given. GET implies HEAD.")),
              list_of(text_key("paths", check_request_path, "All unless given. * is one segment, ** any number.")),
              accepts_key(), label_key(), flag_key("websocket", "Allow WebSocket."), publish_key(), approval_key(),
              section("response", "Filters on replies.",
                      list_of(text_key("remove_json", check_json_pointer, "Fields to take out."))));
  if (scheme == Scheme::kHttps) {
    route.members.push_back(text_key("capability", check_name, "The credential to inject."));
    route.members.push_back(word_key("tls", {"passthrough"}, "Do not inspect this route."));
    route.members.push_back(section("git", "Rules for git over HTTPS, in place of methods and paths.",
                                    required(list_of(text_key("repositories", check_repository,
                                                              "Such as acme/app. * is one segment, ** any number."))),
                                    flag_key("fetch", "False unless given."),
                                    list_of(text_key("push", check_ref_pattern, "Refs that may be pushed."))));
  }
  return list_of(std::move(route));
}

}  // namespace

Key network_keys() {
  return section(
      "network", "What the sandbox can reach.", word_key("default", {"deny"}, "Only what is listed is reachable."),
      section("dns", "Name resolution.",
              list_of(text_key("allow", check_host, "Names that resolve. Unless given, the hosts of the routes."))),
      section("https", "HTTP over TLS.", route_keys(Scheme::kHttps)),
      section("http", "Plain HTTP.", route_keys(Scheme::kHttp)),
      section("tcp", "Raw TCP.",
              list_of(section("allow", "Routes.", host_key(), required(whole_key("port", 1, 65535)), accepts_key(),
                              label_key(), publish_key(), approval_key()))),
      section(
          "upstream", "How the gateway reaches servers.",
          list_of(section("tls", "TLS settings, by host.", host_key(),
                          text_key("ca_file", check_host_path, "The only authorities to trust for this host, in PEM."),
                          text_key("client_certificate", check_host_path, "The chain to present to this host, in PEM."),
                          text_key("client_key", check_host_path, "Its private key, in PEM."))),
          flag_key("proxy_resolves_names", "Give a parent proxy names, and leave it to check their addresses.")),
      list_of(text_key("internal", check_address_range, "Non-public ranges to which allowed names may resolve.")),
      word_key("metadata_endpoints", {"deny"}, "Cloud metadata services are never reachable."));
}

namespace {

Key execution_keys() {
  Key command = section("commands", "Programs that may be started.",
                        required(text_key("name", check_line, "A name in PATH, or a path.")), approval_key());
  command.shorthand = "name";
  return section(
      "execution", "What may run.", list_of(std::move(command)),
      word_key("package_install", {"deny", "allow"}, "Whether install subcommands may run."),
      word_key("local_mcp_servers", {"deny", "declared"}, "Whether those in mcp.servers may start. No other may."),
      list_of(word_key("require_approval_for", {"network_expansion", "persistent_write", "publish"},
                       "What waits for a person.")));
}

Key persistence_keys() {
  return section(
      "persistence", "What outlives a run.", list_of(text_key("save", check_glob, "The whole workspace unless given.")),
      list_of(text_key("discard", check_discarded, "Paths, process_state or shell_history.")),
      list_of(text_key("home", check_line, "Paths under HOME to keep.")),
      list_of(word_key(
          "restore_checks",
          {"verify_manifest_hash", "rescan_dependencies", "reapply_current_policy", "reissue_short_lived_credentials"},
          "What a restore checks. All four are made, listed or not.")),
      text_key("advisories", check_host_path, "A folder of OSV advisories."),
      whole_key("checkpoint_seconds", 1, kMostSeconds, "How often work in memory is stored: 30 unless given."));
}

Key budgets_keys() {
  return section(
      "budgets", "Totals for one run.", whole_key("requests_max", 0, kMostCount),
      whole_key("tool_calls_max", 0, kMostCount), whole_key("tokens_max", 0, kMostCount),
      dollars_key("spend_usd_max", "Dollars."),
      named("prices", check_line, "Prices, by model.",
            section("", "", dollars_key("input", "Dollars a million tokens."),
                    dollars_key("output", "Dollars a million tokens."),
                    dollars_key("cache_read", "For input read from a cache. As input, unless given."),
                    dollars_key("cache_write", "For input written to a cache. Twice input, unless given."))));
}

void collect_keys(const Key& parent, const std::string& prefix, std::vector<DottedKey>& all) {
  for (const Key& key : parent.members) {
    if (key.name.empty()) {
      collect_keys(key, prefix, all);
      continue;
    }
    const std::string name = prefix + std::string(key.name);
    all.push_back({name, &key});
    collect_keys(key, name + ".", all);
  }
}

}  // namespace

const Key* Key::member(std::string_view member_name) const {
  const auto found = std::ranges::find(members, member_name, &Key::name);
  return found == members.end() ? nullptr : &*found;
}

const Key& root_key() {
  static const Key root =
      section("", "What a sandbox may do. Nothing is reachable unless it is listed.",
              whole_key("version", 1, 1, "The version of this format."), sandbox_keys(), filesystem_keys(),
              network_keys(), credentials_keys(), execution_keys(), persistence_keys(), mcp_keys(), budgets_keys(),
              section("approvals", "How a person is asked.",
                      whole_key("timeout_seconds", 1, 86'400, "How long an ask waits: 120 unless given."),
                      text_key("webhook", check_url, "An https URL that is sent each ask, and answers it.")),
              text_key("rules", check_host_path, "A file of Cedar or Dogwood rules."), audit_keys());
  return root;
}

std::vector<DottedKey> dotted_keys() {
  std::vector<DottedKey> all;
  collect_keys(root_key(), "", all);
  return all;
}

}  // namespace sandboxctl::policy
