// The sections `sandbox` and `filesystem`.

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {
namespace {

Result<> read_grant(const Node& entry, Draft& draft) {
  const Node& path = entry["path"];
  const bool readable = entry["read"].text != "false";
  Grant grant{.writable = entry["write"].text == "true", .origin = draft.origin(entry.line)};
  const std::string expanded = TRY(at_line(path.line, expand_home(path.text, draft.caller)));
  grant.path = normal_path(expanded);
  if (!readable && grant.writable) {
    return fail_at(entry["read"].line, "write without read cannot be enforced",
                   "set `read: true`, and grant an empty folder if its contents must stay unseen");
  }
  if (!readable) {
    draft.warn("empty_grant", entry.line, strf("this entry neither grants nor hides {}", grant.path),
               "remove it; to hide the path, list it under filesystem.deny");
    return {};
  }
  const bool own = path_beneath(grant.path, draft.policy.sandbox.workspace.path) || path_beneath(grant.path, "/tmp");
  if (const Node* source = entry.find("source")) {
    grant.source = TRY(draft.host_path(*source));
  } else if (!own || starts_at_home(path.text)) {  // `~` is the host's wherever it is.
    grant.source = grant.path;
  }
  return at_line(entry.line, add_grant(draft.policy, std::move(grant)));
}

/// A glob that matches only `path`.
std::string literal_glob(std::string_view path) {
  std::string glob;
  for (const char c : path) glob += std::string_view("*?[").contains(c) ? std::string{'[', c, ']'} : std::string{c};
  return glob;
}

Result<std::string> read_glob(const Node& entry, const Draft& draft) {
  std::string glob = entry.text;
  if (starts_at_home(glob)) glob.replace(0, 1, literal_glob(TRY(at_line(entry.line, expand_home("~", draft.caller)))));
  return normal_path(glob);
}

}  // namespace

Result<> add_grant(Policy& policy, Grant grant) {
  TRY(check_grantable(grant.path));
  if (!grant.source.empty()) {
    TRY(check_grantable(grant.source));
    if (grant.path == policy.sandbox.workspace.path || grant.path == "/tmp") {
      return fail(strf("{} is the sandbox's own, so a host folder cannot take its place", grant.path),
                  "grant it at a path beneath, or copy it into the workspace with --project");
    }
  }
  std::vector<Grant>& grants = policy.filesystem.allow;
  const auto other = std::ranges::find(grants, grant.path, &Grant::path);
  if (other == grants.end()) {
    grants.push_back(std::move(grant));
  } else if (other->source != grant.source || other->writable != grant.writable) {
    return fail(strf("{} is already granted in another way, by {}", grant.path, other->origin),
                "keep one of the two, or give one another path inside");
  }
  return {};
}

Result<std::string> inside_file_path(std::string_view written, const Policy& policy) {
  const bool at_home = starts_at_home(written);
  const std::string normal = normal_path(written.substr(at_home ? 1 : 0));
  if (normal == "/" || (!at_home && !check_grantable(normal))) {
    return fail(strf("a file cannot be at {}", excerpt(written)), "name a file, such as ~/.config/tool/token");
  }
  std::string path = at_home ? "~" + normal : normal;
  if (std::ranges::count(policy.sandbox.files, path, &InsideFile::path) > 0) {
    return fail(strf("{} is already in sandbox.files", path), "keep one of the two");
  }
  return path;
}

Result<> read_sandbox(const Node& sandbox, Draft& draft) {
  Sandbox& out = draft.policy.sandbox;
  if (const Node* name = sandbox.find("name")) out.name = name->text;
  if (const Node* image = sandbox.find("image")) out.image = image->text;
  if (const Node* floor = sandbox.find("min_tier")) out.tier = out.min_tier = *parse_tier(floor->text);
  if (const Node* tier = sandbox.find("tier")) {
    out.tier = *parse_tier(tier->text);
    if (out.tier < out.min_tier) {
      return fail_at(tier->line, strf("the tier {} is below sandbox.min_tier", tier->text),
                     strf("write `tier: {}`, or lower min_tier", to_string(out.min_tier)));
    }
  }

  const Node& identity = sandbox["identity"];
  if (const Node* tenant = identity.find("tenant")) out.identity.tenant = tenant->text;
  out.identity.agent = identity["agent"].text;
  out.identity.workflow = identity["workflow"].text;

  for (const Node& variable : sandbox["env"].children) {
    out.env.push_back({variable.key, variable.text});
    if (variable.text.starts_with('$') || variable.text.contains("${")) {
      draft.warn("unexpanded_variable", variable.line,
                 strf("{} is set exactly as written: a policy expands no variable", variable.key),
                 "pass the value with --env, or declare a capability if it is a secret");
    }
  }

  for (const Node& file : sandbox["files"].children) {
    std::string path = TRY(at_line(file.line, inside_file_path(file.key, draft.policy)));
    out.files.push_back({std::move(path), file.text});
  }

  if (const Node* path = sandbox["workspace"].find("path")) out.workspace.path = normal_path(path->text);
  out.workspace.max_bytes = number_in(sandbox["workspace"]["max_bytes"]);

  const Node& resources = sandbox["resources"];
  out.resources = {.cpu_millis = number_in(resources["cpu_millis"]),
                   .memory_mb = number_in(resources["memory_mb"]),
                   .pids_max = number_in(resources["pids_max"]),
                   .open_files_max = number_in(resources["open_files_max"]),
                   .wall_time_seconds = number_in(resources["wall_time_seconds"]),
                   .outbound_bytes_max = number_in(resources["outbound_bytes_max"]),
                   .bandwidth_bytes_per_second = number_in(resources["bandwidth_bytes_per_second"])};
  return {};
}

Result<> read_filesystem(const Node& filesystem, Draft& draft) {
  const Node& allow = filesystem["allow"];
  if (allow.children.size() > kMaxGrants) {
    return fail_at(allow.line, strf("filesystem.allow has more than {} entries", kMaxGrants),
                   "grant the folders that hold them");
  }
  for (const Node& entry : allow.children) TRY(read_grant(entry, draft));

  for (const Node& entry : filesystem["deny"].children) {
    draft.policy.filesystem.deny.push_back({TRY(read_glob(entry, draft)), draft.origin(entry.line)});
  }
  const Node& labels = filesystem["labels"];
  if (labels.children.size() > kMaxLabels) {
    return fail_at(labels.line, strf("filesystem.labels has more than {} labels", kMaxLabels),
                   "join those that the same routes accept");
  }
  for (const Node& entry : labels.children) {
    Label label{.name = entry.key, .origin = draft.origin(entry.line)};
    for (const Node& path : entry.children) label.globs.push_back(TRY(read_glob(path, draft)));
    draft.policy.filesystem.labels.push_back(std::move(label));
  }
  return {};
}

}  // namespace sandboxctl::policy
