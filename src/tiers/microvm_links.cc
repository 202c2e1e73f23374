#include "tiers/microvm_links.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>

#include "base/beneath.h"
#include "base/glob.h"
#include "base/path.h"
#include "init/walk.h"

namespace sandboxctl::tiers {
namespace {

class DeniedLinkSearch {
 public:
  explicit DeniedLinkSearch(const channel::ContainerPlan& plan) : plan_(plan) {}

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
      int links_left = kMaxLinks;
      if (entry.type == S_IFLNK) path = resolve(folder, entry.name, links_left);
      if (links_left == 0) continue;
      if (path != named && step->matched) patterns.push_back(escape_glob(path));
      if (path != named) std::ranges::move(step->inner.remainders(escape_glob(path)), std::back_inserter(patterns));
      if (!step->matched) TRY(search(path, step->inner, depth + 1));
    }
    return {};
  }

  std::vector<std::string> patterns;

 private:
  static constexpr int kMaxLinks = 41;  // One more than the kernel follows.

  /// The host's entry that shows at `path`, if one does.
  Fd open_inside(const std::string& path) const {
    for (const channel::Mount& mount : plan_.mounts | std::views::reverse) {
      const auto rest = path_beneath(path, mount.target);
      if (!rest || std::holds_alternative<channel::SameTree>(mount.source)) continue;
      const auto* source = std::get_if<channel::HostTree>(&mount.source);
      auto entry = source != nullptr ? channel::reopen(*source) : Result<Fd>();
      if (entry && *entry && !rest->empty()) entry = open_beneath(entry->get(), std::string(*rest), O_PATH | O_NOFOLLOW);
      return entry ? std::move(*entry) : Fd();
    }
    return {};
  }

  std::optional<std::string> link_at(const std::string& path) const {
    const auto generated = std::ranges::find(plan_.links, path, &channel::GeneratedLink::path);
    if (generated != plan_.links.end()) return generated->target;
    std::array<char, PATH_MAX + 1> target{};
    if (readlinkat(open_inside(path).get(), "", target.data(), PATH_MAX) <= 0) return std::nullopt;
    return target.data();
  }

  std::string resolve(std::string at, const std::string& path, int& links_left) const {
    if (path.starts_with('/')) at = "/";
    for (const std::string_view name : path_components(path)) {
      std::string next = name == ".." ? parent_path(at) : join_path(at, name);
      const auto target = links_left > 0 ? link_at(next) : std::nullopt;
      at = target ? resolve(at, *target, --links_left) : std::move(next);
    }
    return at;
  }

  const channel::ContainerPlan& plan_;
};

}  // namespace

Result<std::vector<std::string>> denied_behind_links(const channel::ContainerPlan& plan) {
  DeniedLinkSearch links(plan);
  const Globs denied(plan.denied);
  for (const channel::Mount& mount : plan.mounts) {
    const bool is_of_root = mount.hosts_files && !mount.granted;
    if (!is_of_root) TRY(links.search(mount.target, denied.enter_path(mount.target), 1));
  }
  return std::move(links.patterns);
}

}  // namespace sandboxctl::tiers
