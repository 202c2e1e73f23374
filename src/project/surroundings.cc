#include "project/surroundings.h"

#include "base/file.h"
#include "base/path.h"
#include "base/state.h"
#include "base/text.h"
#include "project/git_config.h"
#include "project/host_project.h"

namespace sandboxctl::project {
namespace {

/// An included file can lie in the project, where it could be a FIFO.
std::optional<std::string> read_host_config(const std::string& path) {
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const auto status = file ? stat_of(file->get()) : Failure(file.error());
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  return read_all(file->get(), kMaxConfigBytes).value_or("");
}

std::vector<Surroundings::Above> repositories_above(std::string folder) {
  std::vector<Surroundings::Above> found;
  while (folder != "/") {
    folder = parent_path(folder);
    const std::string repository = join_path(folder, ".git");
    auto config = read_host_config(repository + "/config");
    if (!config) continue;
    found.push_back({repository, std::move(*config)});
    for (const std::string_view name : split(kHookNames, ' ')) {
      const auto hook = look_at(AT_FDCWD, strf("{}/hooks/{}", repository, name)).value_or(std::nullopt);
      if (hook && hook->is_link()) found.back().hook_links.push_back(hook->text);
    }
  }
  return found;
}

}  // namespace

Surroundings Surroundings::of(std::string project, const Environment& caller) {
  Surroundings around{std::move(project), home_folder(caller).value_or("/")};
  const std::string settings = caller.get("XDG_CONFIG_HOME").value_or(join_path(around.home, ".config"));
  std::vector<std::string> paths{caller.get("GIT_CONFIG_SYSTEM").value_or("/etc/gitconfig"),
                                 join_path(settings, "git/config"),
                                 caller.get("GIT_CONFIG_GLOBAL").value_or(join_path(around.home, ".gitconfig"))};
  for (size_t i = 0; i < paths.size() && i < size_t{kMaxIncludeDepth} * 10; ++i) {
    auto text = read_host_config(paths[i]);
    if (!text) continue;
    around.git_configs.push_back(std::move(*text));
    for (const auto& [key, value] : git_settings(around.git_configs.back())) {
      if (key != "include.path" && key != "includeif.path") continue;
      paths.push_back(value.starts_with("~/") ? around.home + value.substr(1)
                                              : join_path(parent_path(paths[i]), value));
    }
  }
  around.above = repositories_above(around.project);
  return around;
}

}  // namespace sandboxctl::project
