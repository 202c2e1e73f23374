#include "tiers/microvm_links.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/beneath.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "guest/tree_scan.h"
#include "init/walk.h"

namespace sandboxctl::tiers {
namespace {

bool is_of_root(const channel::Mount& mount) { return mount.hosts_files && !mount.granted; }

/// Matches patterns against the host's trees as init will against the guest's, with links resolved as inside.
class InsideSearch {
 public:
  explicit InsideSearch(const channel::ContainerPlan& plan) : plan_(plan) {}

  Result<> search_grants(const Globs& globs) {
    for (const channel::Mount& mount : plan_.mounts) {
      const Globs place = globs.enter_path(mount.target);
      if (place.matched()) matches.push_back(mount.target);
      if (!is_of_root(mount)) TRY(search(mount.target, place, 1));
    }
    return {};
  }

  /// Calls `visit` with each file at or under `path` that has several names.
  Result<> each_hard_link(const std::string& path, const std::function<void(guest::FileId, std::string)>& visit) const {
    const Fd top = open_inside(path);
    if (!top) return {};
    const guest::Scan scan = TRY(guest::scan_tree(top.get(), Globs()));
    for (const auto& [rest, stamp] : scan.entries) {
      if (S_ISREG(stamp.mode) && stamp.names > 1) visit(stamp.id, rest.empty() ? path : join_path(path, rest));
    }
    return {};
  }

  /// The mount of the tree that `path` is in, if there is one.
  const channel::Mount* tree_of(const std::string& path) const {
    for (const channel::Mount& mount : plan_.mounts | std::views::reverse) {
      if (path_beneath(path, mount.target) && !std::holds_alternative<channel::SameTree>(mount.source)) return &mount;
    }
    return nullptr;
  }

  std::vector<std::string> matches;   ///< Paths with no link in them.
  std::vector<std::string> patterns;  ///< For what is matched by way of a link.
  std::set<std::string> links;        ///< Those in writable grants by which something was reached.

 private:
  /// `folder` is a path inside with no link in it, at which `globs` stand.
  Result<> search(const std::string& folder, const Globs& globs, int depth) {
    if (globs.exhausted() || globs.matched()) return {};
    const Fd opened = open_inside(folder);
    if (!opened || !S_ISDIR(TRY(stat_of(opened.get())).st_mode)) return {};
    const auto entries = init::candidates_in(opened.get(), globs, depth);
    // What cannot be listed here cannot be sent either.
    if (!entries) return entries.error().errnum == EACCES ? Result<>() : Failure(entries.error());
    for (const DirectoryEntry& entry : *entries) {
      const auto step = init::step_into(entry, globs, depth);
      if (!step) continue;
      const std::string named = join_path(folder, entry.name);
      std::string path = named;
      std::vector<std::string> passed;
      if (entry.type == S_IFLNK) path = resolve(folder, entry.name, passed);
      if (passed.size() == kMaxLinks) continue;
      if (!passed.empty() && open_inside(path)) note_links(passed);
      if (path != named && step->matched) patterns.push_back(escape_glob(path));
      if (path != named) std::ranges::move(step->inner.remainders(escape_glob(path)), std::back_inserter(patterns));
      if (step->matched) matches.push_back(path);
      if (!step->matched) TRY(search(path, step->inner, depth + 1));
    }
    return {};
  }

  void note_links(const std::vector<std::string>& passed) {
    for (const std::string& link : passed) {
      const channel::Mount* tree = tree_of(link);
      if (tree != nullptr && tree->granted && tree->writable) links.insert(link);
    }
  }

  static constexpr size_t kMaxLinks = 41;  // One more than the kernel follows.

  /// The host's entry that shows at `path`, if one does.
  Fd open_inside(const std::string& path) const {
    const channel::Mount* mount = tree_of(path);
    const auto* source = mount != nullptr ? std::get_if<channel::HostTree>(&mount->source) : nullptr;
    if (source == nullptr) return {};
    const std::string rest(path_beneath(path, mount->target).value_or(""));
    Result<Fd> entry = channel::reopen(*source);
    if (entry && !rest.empty()) entry = open_beneath(entry->get(), rest, O_PATH | O_NOFOLLOW);
    return entry ? std::move(*entry) : Fd();
  }

  std::optional<std::string> link_at(const std::string& path) const {
    const auto generated = std::ranges::find(plan_.links, path, &channel::GeneratedLink::path);
    if (generated != plan_.links.end()) return generated->target;
    const auto target = read_link(open_inside(path).get(), "");
    return target ? std::optional(*target) : std::nullopt;
  }

  std::string resolve(std::string at, const std::string& path, std::vector<std::string>& passed) const {
    if (path.starts_with('/')) at = "/";
    for (const std::string_view name : path_components(path)) {
      std::string next = name == ".." ? parent_path(at) : join_path(at, name);
      const auto target = passed.size() < kMaxLinks ? link_at(next) : std::nullopt;
      if (target) passed.push_back(next);
      at = target ? resolve(at, *target, passed) : std::move(next);
    }
    return at;
  }

  const channel::ContainerPlan& plan_;
};

/// Where /lib is a link to usr/lib, what is denied as /lib/x is in the host's trees as /usr/lib/x.
void deny_behind_system_links(channel::ContainerPlan& plan) {
  std::vector<std::string> anchored = plan.denied;
  std::erase_if(anchored, [](const std::string& glob) { return glob.starts_with("/**/"); });
  const Globs denied(anchored);
  for (const auto& [link, target] : plan.links) {
    if (parent_path(link) != "/") continue;
    const std::string behind = escape_glob(normal_path(join_path("/", target)));
    std::ranges::move(denied.enter_path(link).remainders(behind), std::back_inserter(plan.denied));
  }
}

}  // namespace

Result<> deny_behind_links(channel::ContainerPlan& plan) {
  deny_behind_system_links(plan);
  InsideSearch search(plan);
  TRY(search.search_grants(Globs(plan.denied)));
  plan.denied.insert(plan.denied.end(), search.patterns.begin(), search.patterns.end());
  // If a guest could remove one, the next run would not find what it leads to.
  plan.pinned.insert(plan.pinned.end(), search.links.begin(), search.links.end());
  return {};
}

Result<> label_hard_links(channel::ContainerPlan& plan, bool within_grants) {
  for (channel::LabelledPaths& label : plan.labels) {
    InsideSearch search(plan);
    const Globs labelled(label.globs);
    TRY(search.search_grants(labelled));
    // Within one tree, init's watch on a file covers all of its names.
    std::map<guest::FileId, std::set<const channel::Mount*>> watched_in;
    for (const std::string& match : search.matches) {
      TRY(search.each_hard_link(
          match, [&](guest::FileId id, const std::string& path) { watched_in[id].insert(search.tree_of(path)); }));
    }
    for (const channel::Mount& mount : plan.mounts) {
      if (watched_in.empty() || is_of_root(mount)) continue;
      TRY(search.each_hard_link(mount.target, [&](guest::FileId id, const std::string& path) {
        const auto file = watched_in.find(id);
        if (file == watched_in.end()) return;
        if (within_grants ? !labelled.enter_path(path).matched() : !file->second.contains(search.tree_of(path))) {
          label.globs.push_back(escape_glob(path));
        }
      }));
    }
  }
  return {};
}

}  // namespace sandboxctl::tiers
