#include "policy/load.h"

#include <poll.h>

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/text.h"
#include "policy/audit_section.h"
#include "policy/idle_keys.h"
#include "policy/lock_file.h"
#include "policy/mcp_reach.h"
#include "policy/rules_file.h"
#include "policy/sections.h"
#include "policy/shape.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

constexpr int kPipeWaitSeconds = 5;

Failure too_large(std::string_view name) {
  return fail(strf("{}:1: the policy is larger than {} MiB", name, kMaxPolicyBytes >> 20),
              "check that this is the right file, and use wildcards in place of long lists");
}

void warn_of_closing_labels(const Node& document, Draft& draft) {
  if (draft.policy.network.routes.empty() && draft.policy.network.tunnels.empty()) return;
  std::set<std::string_view> accepted;
  for (const char* scheme : {"https", "http", "tcp"}) {
    for (const Node& route : document["network"][scheme]["allow"].children) {
      accepted.insert(route["label"].text);
      for (const Node& label : route["accepts"].children) accepted.insert(label.text);
    }
  }
  for (const Node& label : document["filesystem"]["labels"].children) {
    if (accepted.contains(label.key)) continue;
    draft.warn("label_closes_all", label.line, strf("the label '{}' would close every route", label.key),
               strf("add `accepts: [{}]` to the routes that may receive such data", label.key));
  }
}

std::string plain_spelling(const Node& node) {
  std::vector<std::string> parts;
  parts.reserve(node.children.size());
  for (const Node& child : node.children) parts.push_back(plain_spelling(child));
  if (node.kind == Node::Kind::kMap) std::ranges::sort(parts);
  return strf("{}:{}{}:{}[{}]", node.key.size(), node.key, node.text.size(), node.text, join(parts, ""));
}

void list_settings(const Node& map, const std::string& prefix, int depth, std::vector<Setting>& settings) {
  for (const Node& member : map.children) {
    if (member.kind == Node::Kind::kMap && depth > 1) {
      list_settings(member, prefix + member.key + ".", depth - 1, settings);
    } else {
      settings.push_back({prefix + member.key, plain_spelling(member)});
    }
  }
}

Result<> read_document(std::string_view text, Draft& draft) {
  Node document = TRY(parse_document(text));
  const std::vector<KeyUse> empty_lists = TRY(check_shape(document));
  TRY(read_sandbox(document["sandbox"], draft));
  TRY(read_filesystem(document["filesystem"], draft));
  TRY(read_credentials(document["credentials"], draft));
  TRY(read_network(document["network"], draft));
  TRY(read_execution(document["execution"], draft));
  TRY(read_approvals(document, draft));
  TRY(read_persistence(document, draft));
  TRY(read_budgets(document["budgets"], draft));
  TRY(read_mcp(document["mcp"], draft));
  TRY(read_mcp_reach(document, draft));
  TRY(read_audit(document["audit"], draft));
  TRY(refuse_idle_keys(document, draft));
  if (const Node* rules = document.find("rules")) {
    const std::string path = TRY(draft.host_path(*rules));
    draft.policy.rules = {path, draft.origin(rules->line), conferred_labels(draft.policy)};
    draft.policy.own_files.push_back(path);
  }

  for (const auto& [key, line] : empty_lists) {
    const bool narrows = key.ends_with(".methods") || key.ends_with(".paths") || key.ends_with(".audience") ||
                         key == "network.dns.allow" || key == "execution.commands";
    if (!narrows && !key.ends_with(".allow")) continue;
    draft.warn("empty_list", line, strf("{} is empty, so it allows nothing", key),
               narrows ? "list what is needed: an empty list is not the same as an absent key"
                       : "list what is needed, or remove the key");
  }
  warn_of_closing_labels(document, draft);
  list_settings(document, "", 3, draft.policy.settings);
  std::ranges::sort(draft.policy.settings);
  return {};
}

/// A pipe that nobody writes to would keep open() or read() waiting for ever.
Result<> await_content(int fd) {
  pollfd readable{.fd = fd, .events = POLLIN};
  if (TRY(sys(uninterrupted([&] { return poll(&readable, 1, kPipeWaitSeconds * 1000); }), "wait for it")) == 0) {
    return fail(strf("it is a pipe or terminal, and nothing came from it in {} seconds", kPipeWaitSeconds));
  }
  TRY(sys(fcntl(fd, F_SETFL, 0), "wait for it"));
  return {};
}

/// The absolute name of the regular file at `path`, then its name without links if that differs. None for a pipe.
Result<std::vector<std::string>> names_of_file(const std::string& path, const struct stat& status) {
  const auto real = real_path(path);
  // A shell's here-document is a regular file that has no name any more.
  if (!S_ISREG(status.st_mode) || !real) return {};
  const std::string typed = TRY(absolute_path(path));
  const bool is_descriptor = typed == "/dev/stdin" || typed.starts_with("/dev/fd/") || typed.starts_with("/proc/");
  if (is_descriptor || typed == *real) return std::vector<std::string>{*real};
  return std::vector<std::string>{typed, *real};
}

Result<> load_rules(std::string_view policy_bytes, Policy& policy) {
  RulesFile& file = *policy.rules;
  file.text = TRY(read_rules_text(file));
  TRY(make_engine(file));
  policy.hash = to_hex(sha256_of(std::string(policy_bytes) + *file.text));
  if (const auto real = real_path(file.path); real && *real != file.path) policy.own_files.push_back(*real);
  return {};
}

}  // namespace

std::vector<std::string> conferred_labels(const Policy& policy) {
  std::set<std::string> labels;
  for (const Label& label : policy.filesystem.labels) labels.insert(label.name);
  for (const Route& route : policy.network.routes) labels.insert(route.conditions.label);
  for (const Tunnel& tunnel : policy.network.tunnels) labels.insert(tunnel.conditions.label);
  for (const McpServer& server : policy.mcp.servers) {
    labels.insert(server.conditions.label);
    for (const McpTool& tool : server.tools) labels.insert(tool.conditions.label);
  }
  for (const McpReach& server : policy.mcp_reach) {
    for (const Route& route : server.network.routes) labels.insert(route.conditions.label);
    for (const Tunnel& tunnel : server.network.tunnels) labels.insert(tunnel.conditions.label);
  }
  labels.erase("");
  return {labels.begin(), labels.end()};
}

Result<Policy> parse_policy(std::string_view bytes, std::string_view name, std::string_view folder,
                            const Environment& caller, bool reload) {
  if (bytes.size() > kMaxPolicyBytes) return too_large(name);
  const auto in_file = [&](const Error& error) { return fail(strf("{}:{}", name, error.message), error.remedy); };
  const auto text = decode_text(bytes);
  if (!text) return in_file(text.error());

  Draft draft{name, folder, caller, {}, reload};
  if (const auto read = read_document(*text, draft); !read) {
    const auto intact = find_paste_damage(*text);
    return in_file(intact ? read.error() : intact.error());
  }
  draft.policy.hash = to_hex(sha256_of(bytes));
  return std::move(draft.policy);
}

Result<Policy> load_policy(const std::string& path, const Environment& caller, bool reload) {
  const auto unreadable = [&](const Error& error) {
    if (error.errnum == EFBIG) return too_large(path);
    return fail_within(path, error, "give the path of a YAML file; `sandboxctl init` writes one to start from");
  };
  const auto file = sys_fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY), "open the policy");
  if (!file) return unreadable(file.error());
  const struct stat status = TRY(stat_of(file->get()));
  if (!S_ISREG(status.st_mode)) {
    if (const auto ready = await_content(file->get()); !ready) return unreadable(ready.error());
  }
  const auto bytes = read_all(file->get(), kMaxPolicyBytes);
  if (!bytes) return unreadable(bytes.error());

  const std::vector<std::string> file_names = TRY(names_of_file(path, status));
  const std::string folder = file_names.empty() ? TRY(absolute_path(".")) : parent_path(file_names.front());
  Policy policy = TRY(parse_policy(*bytes, path, folder, caller, reload));
  if (policy.rules) TRY(load_rules(*bytes, policy));
  if (!file_names.empty()) {
    policy.file = file_names.front();
    policy.own_files.insert(policy.own_files.begin(), file_names.begin(), file_names.end());
    policy.own_files.push_back(lock_file_of(policy.file));
  }
  return policy;
}

}  // namespace sandboxctl::policy
