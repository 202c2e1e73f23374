// The section `filesystem`.

#include <algorithm>

#include "base/glob.h"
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
    return fail_at(entry["read"].line, strf("`read: false` does not hide {}", grant.path),
                   "remove this entry; to hide the path, list it under filesystem.deny");
  }
  const bool own = path_beneath(grant.path, draft.policy.sandbox.workspace.path) || path_beneath(grant.path, "/tmp");
  if (const Node* source = entry.find("source")) {
    grant.source = TRY(draft.host_path(*source));
  } else if (!own || starts_at_home(path.text)) {  // `~` is the host's wherever it is.
    grant.source = grant.path;
  }
  return at_line(entry.line, add_grant(draft.policy, std::move(grant)));
}

Result<std::string> read_glob(const Node& entry, const Draft& draft) {
  std::string glob = entry.text;
  if (starts_at_home(glob)) glob.replace(0, 1, escape_glob(TRY(at_line(entry.line, expand_home("~", draft.caller)))));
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
