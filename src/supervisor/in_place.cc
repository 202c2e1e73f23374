#include "supervisor/in_place.h"

#include <algorithm>

#include "base/path.h"
#include "channel/traced_path.h"
#include "project/in_place.h"
#include "supervisor/project.h"

namespace sandboxctl::supervisor {

Result<> apply_in_place_flag(policy::Policy& policy, const std::string& project) {
  const std::string& workspace = policy.sandbox.workspace.path;
  const auto traced = channel::trace_path(project);
  if (!traced) return fail_within("--project", traced.error(), "name a folder");
  if (traced->type != S_IFDIR) return fail(strf("--project: {} is not a folder", project), "use --input for one file");
  std::vector<policy::Grant>& grants = policy.filesystem.allow;
  for (const policy::Grant& grant : grants) {
    if (grant.path == workspace && (!grant.source.empty() || !grant.writable)) {
      return fail(strf("--in-place: {} gives {} another source, or makes it read-only", grant.origin, workspace),
                  "use one or the other");
    }
    // Its mount point would have to be made in the project, and would stay there.
    const auto inside = path_beneath(grant.path, workspace);
    if (inside && !inside->empty() && (!grant.source.empty() || !grant.writable) &&
        !channel::trace_path(join_path(traced->found.path, *inside))) {
      return fail(strf("--in-place: {} would leave {} in the project", grant.origin, *inside),
                  "give it a path outside the workspace");
    }
  }
  std::erase_if(grants, [&](const policy::Grant& grant) { return grant.path == workspace; });
  std::string source = TRY(absolute_path(project));
  grants.push_back({workspace, std::move(source), true, "--in-place"});
  return {};
}

Result<> InPlaceRun::protect(const policy::Policy& policy, const OwnFiles& own, const Environment& caller,
                             FileView& view) {
  const std::string& workspace = policy.sandbox.workspace.path;
  const std::vector<tiers::Grant>& grants = view.files.grants;
  const auto grant = std::ranges::find(grants, workspace, &tiers::Grant::path);
  if (grant == grants.end() || !grant->source) {
    return fail("--in-place: the project is denied, or lies in a folder that is",
                "leave --in-place out, to work on a copy");
  }
  const std::string& folder = grant->source->path;
  watch_ = TRY(project::InPlace::watch(folder, own_files_within(folder, own), caller));
  const auto add = [&](const std::vector<std::string>& paths, bool read_only) {
    for (const std::string& path : paths) {
      const std::string inside = join_path(workspace, path);
      const auto covers = [&](const tiers::Grant& other) {
        return other.source && other.path.size() > workspace.size() && path_beneath(inside, other.path);
      };
      if (std::ranges::any_of(grants, covers)) continue;
      // A read-only one is a mount point itself, but the folder above it could still be moved aside.
      view.files.pinned.push_back(read_only ? parent_path(inside) : inside);
      if (read_only) view.files.read_only.push_back(inside);
    }
  };
  add(watch_->read_only, true);
  add(watch_->pinned, false);
  if (find_git_home(*grant->source).value_or(std::nullopt)) {
    view.notes.emplace_back(
        "git will not work in place, since the repository lies outside the folder; it does in a copy");
  }
  return {};
}

std::vector<std::string> InPlaceRun::notes_at_exit() const {
  if (!watch_) return {};
  const auto planted = watch_->planted_since();
  if (!planted)
    return {"the project could not be searched for files that the host would run: " + planted.error().message};
  std::vector<std::string> lines;
  lines.reserve(planted->size() + 1);
  if (!planted->empty())
    lines.emplace_back("changed in place, and may run later on the host; look at each before you use the project:");
  for (const project::Held& file : *planted) lines.push_back(strf("  {} ({})", file.path, file.reason));
  return lines;
}

}  // namespace sandboxctl::supervisor
