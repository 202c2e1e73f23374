#include "project/planted_names.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "project/folded.h"

namespace sandboxctl::project {
namespace {

/// Each is a name, or a folder's name and one in it, or "*" and an ending.
const std::map<std::string_view, std::string_view>& acted_on_names() {
  static const auto names = [] {
    const std::initializer_list<std::pair<std::string_view, std::string_view>> kinds = {
        {"git's configuration", ".gitmodules .gitattributes .gitconfig .lfsconfig .config/git"},
        {"a git hook, or what runs hooks",
         ".githooks .git-hooks .husky .huskyrc .huskyrc.js .huskyrc.json .lefthook .lefthook-local lefthook.yml "
         "lefthook.yaml lefthook.toml lefthook.json .lefthook.yml .lefthook.yaml .lefthook.toml .lefthook.json "
         "lefthook-local.yml .lefthook-local.yml .pre-commit-config.yaml .pre-commit-config.yml .overcommit.yml "
         ".lintstagedrc .lintstagedrc.js .lintstagedrc.json .lintstagedrc.yml lint-staged.config.js"},
        {"another version control system's configuration", ".hg .jj .sl .svn .bzr"},
        {"read by a shell, or on entering the folder",
         ".envrc .envrc.local .direnv .autoenv .autoenv.zsh mise.toml .mise.toml mise.local.toml .mise.local.toml "
         ".mise "
         ".config/mise .config/mise.toml .rtx.toml .rvmrc .bashrc .bash_profile .bash_login .bash_logout .bash_aliases "
         ".profile .zshrc .zshenv .zprofile .zlogin .zlogout .config/fish"},
        {"an editor's tasks or settings",
         ".vscode *.code-workspace .devcontainer .devcontainer.json .idea .run *.ipr *.iws .fleet .zed .helix .vim "
         ".exrc "
         ".vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .neoconf.json .dir-locals.el .dir-locals-2.el *.sublime-project "
         ".externaltoolbuilders"},
        {"an agent's settings",
         ".claude .claude.json .mcp.json .codex .cursor .gemini .windsurf .continue .roo .kiro .amazonq .opencode "
         "opencode.json opencode.jsonc .aider.conf.yml .clinerules/hooks .github/hooks"},
        {"a tool's settings, which can name a program",
         ".npmrc .yarnrc .yarnrc.yml .yarn/plugins .yarn/releases .pnpmfile.cjs bunfig.toml .cargo/config "
         ".cargo/config.toml .gdbinit .lldbinit .pdbrc .rprofile .irbrc .pryrc .ripgreprc .ssh"},
        {"a workflow that runs on a push",
         ".github/workflows .github/actions .gitlab-ci.yml .gitea/workflows .forgejo/workflows .circleci"},
        {"named like a policy, which can run commands on the host", "policy.yaml policy.yml policy.lock"},
    };
    std::map<std::string_view, std::string_view> all;
    for (const auto& [kind, list] : kinds) {
      for (const std::string_view name : split(list, ' ')) all.emplace(name, kind);
    }
    return all;
  }();
  return names;
}

}  // namespace

std::optional<std::string_view> acted_on_by_name(std::string_view path) {
  const auto& known = acted_on_names();
  const std::string plain = folded(path);
  std::string_view above;
  for (const std::string_view name : split(plain, '/')) {
    auto found = known.find(name);
    if (found == known.end() && above.starts_with('.')) found = known.find(strf("{}/{}", above, name));
    if (found == known.end() && name.contains('.')) found = known.find(strf("*{}", name.substr(name.rfind('.'))));
    if (found != known.end()) return found->second;
    above = name;
  }
  return std::nullopt;
}

bool may_lead_to_acted_on(std::string_view path) {
  const std::string folder = folded(path.substr(path.rfind('/') + 1)) + '/';
  const auto next = acted_on_names().lower_bound(folder);
  return next != acted_on_names().end() && next->first.starts_with(folder);
}

}  // namespace sandboxctl::project
