#include "project/planted.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "project/folded.h"
#include "project/git_config.h"
#include "project/planted_names.h"

namespace sandboxctl::project {
namespace {

constexpr size_t kMaxLinksFollowed = 40;  // As the kernel.

/// Whether a setting of git's is a command line. See git-config(1).
bool is_git_command(std::string_view key) {
  constexpr std::array kEndings = {"command",    "cmd",         "program",    "helper", "editor",  "pager",
                                   "askpass",    "driver",      "clean",      "smudge", "process", "textconv",
                                   "fsmonitor",  "external",    "path",       "proxy",  "filter",  "hook",
                                   "uploadpack", "receivepack", "templatedir"};
  return key.starts_with("alias.") || key.starts_with("pager.") ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return key.ends_with(ending); });
}

std::string_view describe_git_file(const InRepository& place) {
  const std::string name = folded(place.name);
  if (place.role == GitRole::kOperation) return "part of a git operation under way, whose next steps can be commands";
  if (is_within(name, "hooks")) return "a git hook";
  return name.starts_with("config") ? "git's configuration" : "steers git";
}

std::optional<std::string> mark_over(std::string_view path, const auto& marks) {
  for (;; path = folder_of(path)) {
    if (const auto found = marks.find(path); found != marks.end()) return found->second;
    if (path.empty()) return std::nullopt;
  }
}

}  // namespace

Planted::Planted(const Side& host, const Side& sandbox, const Repositories& repositories, const Surroundings& around)
    : sides_{&host, &sandbox}, repositories_(repositories), around_(around) {
  for (size_t side = 0; side < 2; ++side) {
    for (const auto& [path, item] : sides_[side]->listing) {
      if (item.is_link()) links_[side].emplace(path, item.text);
    }
    // Where two differ only in case, each is still found by its own spelling.
    for (const auto& [path, target] : std::map(links_[side])) links_[side].emplace(folded(path), target);
  }
  std::vector<std::string> folders = repositories.folders();
  // The project may become a repository.
  if (!repositories.has(".git")) folders.emplace_back(".git");
  for (const std::string& repository : folders) {
    for (const char* name : {"config", "config.worktree"}) mark_git_config(join_path(repository, name), repository, 0);
    for (const std::string& text : around.git_configs) mark_git_settings(text, std::nullopt, repository, 0);
  }
  for (const auto& [repository, config, hook_links] : around.above) {
    mark_git_settings(config, repository + "/config", repository, 0);
    for (const std::string& text : around.git_configs) mark_git_settings(text, std::nullopt, repository, 0);
    for (const std::string& target : hook_links) mark(repository + "/hooks", target, "a git hook of " + repository);
  }
  mark_links();
}

// Each name is taken for a folder unless it is a link, so the route holds for what does not exist yet.
Planted::Route Planted::follow(std::string_view folder, std::string_view path, bool with_sandbox) const {
  Route route;
  std::string at = normal_path(join_path(around_.project, folder));
  std::vector<std::string_view> left;
  const auto turn_to = [&](std::string_view target) {
    if (target.starts_with('/')) at = "/";
    const auto names = path_components(target);
    left.insert(left.end(), names.rbegin(), names.rend());
  };
  for (turn_to(path); !left.empty();) {
    const std::string_view name = left.back();
    left.pop_back();
    at = name == ".." ? parent_path(at) : join_path(at, name);
    const auto inside = path_beneath(at, around_.project);
    if (!inside || name == "..") continue;
    const bool is_sandboxes =
        with_sandbox && (sides_[1]->listing.contains(*inside) || links_[1].contains(folded(*inside)));
    const auto& links = links_[is_sandboxes ? 1 : 0];
    auto link = links.find(std::string(*inside));
    if (link == links.end() && !sides_[is_sandboxes ? 1 : 0]->listing.contains(*inside))
      link = links.find(folded(*inside));
    if (link == links.end()) continue;
    route.links.emplace_back(*inside);
    if (route.links.size() > kMaxLinksFollowed) return route;
    at = parent_path(at);
    turn_to(link->second);
  }
  if (const auto inside = path_beneath(at, around_.project)) route.end = *inside;
  return route;
}

// By the host's links and by the sandbox's, since any part of the changes may be applied: the first link on the way
// that differs is marked either way.
std::vector<std::string> Planted::mark(std::string_view folder, std::string_view path, const std::string& reason) {
  const std::string spelled = path.starts_with("~/") ? around_.home + std::string(path.substr(1)) : std::string(path);
  std::vector<std::string> ends;
  for (const bool with_sandbox : {false, true}) {
    const Route route = follow(folder, spelled, with_sandbox);
    for (const std::string& link : route.links) on_the_way_.emplace(folded(link), reason);
    if (!route.end) continue;
    if (!repositories_.has(*route.end)) marked_.emplace(folded(*route.end), reason);
    ends.push_back(*route.end);
  }
  return ends;
}

void Planted::mark_git_config(const std::string& path, const std::string& repository, int depth) {
  if (depth > kMaxIncludeDepth || !read_configs_.emplace(path, repository).second) return;
  for (const bool with_sandbox : {false, true}) {
    const auto end = follow("", path, with_sandbox).end;
    const Side& side = *sides_[with_sandbox ? 1 : 0];
    const auto item = end ? item_at(side.listing, *end) : std::nullopt;
    if (!item || !item->is_file()) continue;
    if (const auto text = side.read(*end, *item, kMaxConfigBytes)) {
      mark_git_settings(*text, path, repository, depth);
    } else if (!with_sandbox) {
      marked_.emplace("", strf("may be named by {}, which cannot be read", path));
    }
  }
}

void Planted::mark_git_settings(std::string_view text, const std::optional<std::string>& file,
                                const std::string& repository, int depth) {
  const std::vector<GitSetting> settings = git_settings(text);
  // Commands and hooks start at the top of the working tree, or in a bare repository itself.
  std::string top(folded(last_component(repository)) == ".git" ? folder_of(repository) : repository);
  for (const auto& [key, value] : settings) {
    if (key == "core.worktree") top = follow(repository, value, false).end.value_or(top);
  }
  for (const auto& [key, value] : settings) {
    if (value.empty()) continue;
    if (key == "include.path" || key == "includeif.path") {
      if (!file && !value.starts_with('/') && !value.starts_with('~')) continue;
      for (const std::string& end : mark(folder_of(file.value_or("")), value, "included by git's configuration")) {
        mark_git_config(end, repository, depth + 1);
      }
    } else if (key == "core.hookspath" && follow(top, value, false).end == top) {
      for (const std::string_view hook : split(kHookNames, ' ')) mark(top, hook, "a git hook, by core.hooksPath");
    } else if (key == "core.hookspath") {
      mark(top, value, "a git hook, by core.hooksPath");
    } else if (is_git_command(key) && !key.starts_with("submodule.")) {
      std::string words = value;
      std::ranges::replace_if(words, [](char c) { return std::string_view("!\"'();|&<>=\t\n").contains(c); }, ' ');
      for (const std::string_view word : split(words, ' ')) {
        // A word with neither is looked for in PATH, or is no path at all.
        const bool is_path = word.find_first_of("./") != std::string_view::npos &&
                             word.find_first_not_of("./") != std::string_view::npos;
        if (is_path) mark(top, word, "run by git, as " + key);
      }
    }
  }
}

// What a link leads to is acted on if the link is. That can hold more links, so go on until none is new.
void Planted::mark_links() {
  std::set<std::string> open;
  for (const Side* side : sides_) {
    for (const auto& [path, item] : side->listing) {
      if (item.is_link()) open.insert(path);
    }
  }
  for (size_t round = 0; round <= kMaxLinksFollowed; ++round) {
    const size_t done = std::erase_if(open, [&](const std::string& link) {
      if (!may_lead_to_acted_on(link) && !why_acted_on(link)) return false;
      mark("", "./" + link, "reached through the link " + link);
      return true;
    });
    if (done == 0) return;
  }
  marked_.emplace("", "may be reached through links that are nested too deeply to follow");
}

std::optional<std::string> Planted::why_acted_on(const std::string& path) const {
  if (const auto place = repositories_.find(path)) {
    if (place->role == GitRole::kControl || place->role == GitRole::kOperation) {
      return std::string(describe_git_file(*place));
    }
  }
  if (const auto kind = acted_on_by_name(path)) return std::string(*kind);
  const std::string plain = folded(path);
  if (last_component(plain) == ".git" && !repositories_.has(path)) return "points git to a repository";
  return mark_over(plain, marked_);
}

std::optional<std::string> Planted::why(const std::string& path) const {
  auto reason = why_acted_on(path);
  return reason || on_the_way_.empty() ? reason : mark_over(folded(path), on_the_way_);
}

std::optional<std::string> Planted::why(const Change& change) const {
  if (auto reason = why(change.path)) return reason;
  if (!change.after || change.after->is_folder()) return std::nullopt;
  if (repositories_.has(change.path)) return "takes the place of a git repository";
  if (!change.after->is_link()) return std::nullopt;
  if (repositories_.find(change.path)) return "a link that git would write through";
  for (const bool with_sandbox : {false, true}) {
    const auto end = follow(folder_of(change.path), change.after->text, with_sandbox).end;
    if (!end) return "a link that leads out of the project";
    if (why(*end) || repositories_.has(*end) || repositories_.find(*end)) return "a link to " + *end;
  }
  return std::nullopt;
}

}  // namespace sandboxctl::project
