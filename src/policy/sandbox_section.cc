// The section `sandbox`.

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/sections.h"
#include "policy/values.h"

namespace sandboxctl::policy {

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

}  // namespace sandboxctl::policy
