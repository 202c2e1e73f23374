// The preset `github`, and what the agents' presets take from git's configuration.

#include "names/git.h"

#include <algorithm>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "presets/config_file.h"
#include "presets/parts.h"
#include "presets/programs.h"

namespace sandboxctl::presets {
namespace {

constexpr std::string_view kGithub = "github.com";
constexpr int kMostIncludeDepth = 3;

struct Repository {
  std::string host;
  std::string name;  // OWNER/NAME.
};

Result<> read_git_config(const std::string& path, const Request& request, int depth, Settings& settings) {
  Settings own;
  TRY(read_settings(path, Dialect::kGit, own));
  for (Setting& setting : own) {
    if (setting.name == "include.path" && !setting.value.empty() && depth < kMostIncludeDepth) {
      TRY(read_git_config(config_path(setting.value, parent_path(path), request.home), request, depth + 1, settings));
    }
    settings.push_back(std::move(setting));
  }
  return {};
}

Result<Settings> own_git_config(const Request& request) {
  Settings settings;
  if (const auto only = request.caller.get("GIT_CONFIG_GLOBAL")) {
    TRY(read_git_config(*only, request, 0, settings));
    return settings;
  }
  const std::string folder = request.caller.get("XDG_CONFIG_HOME").value_or(request.home + "/.config");
  TRY(read_git_config(folder + "/git/config", request, 0, settings));
  TRY(read_git_config(request.home + "/.gitconfig", request, 0, settings));
  return settings;
}

/// The folder that has the config of the repository around `folder`, also from a linked worktree or a submodule.
Result<std::optional<std::string>> find_git_folder(std::string folder) {
  constexpr std::string_view kPointer = "gitdir:";
  struct stat status{};
  while (stat(join_path(folder, ".git").c_str(), &status) < 0) {
    if (folder == "/") return std::nullopt;
    folder = parent_path(folder);
  }
  std::string git = join_path(folder, ".git");
  if (S_ISDIR(status.st_mode)) return git;
  const std::string pointer = TRY(read_config_text(git)).value_or("");
  if (!pointer.starts_with(kPointer)) return std::nullopt;
  git = join_path(folder, trim(std::string_view(pointer).substr(kPointer.size())));
  const auto common = TRY(read_config_text(git + "/commondir"));
  return common ? join_path(git, trim(*common)) : git;
}

/// From OWNER/NAME, HOST/OWNER/NAME, or a remote's URL in either of git's forms.
std::optional<Repository> parse_repository(std::string_view text, std::string_view usual_host) {
  const size_t scheme_end = text.find("://");
  std::string rest(scheme_end == std::string_view::npos ? text : text.substr(scheme_end + 3));
  if (const size_t at = rest.find('@'); at < rest.find('/')) rest.erase(0, at + 1);
  if (const size_t colon = rest.find(':'); scheme_end == std::string_view::npos && colon != std::string::npos) {
    rest[colon] = '/';
  }
  if (rest.ends_with('/')) rest.pop_back();
  if (rest.ends_with(".git")) rest.resize(rest.size() - 4);
  if (rest == text && std::ranges::count(rest, '/') == 1) rest = strf("{}/{}", usual_host, rest);

  const size_t slash = rest.find('/');
  const auto host = names::HostName::parse(rest.substr(0, slash));
  if (!host || std::ranges::count(rest, '/') != 2) return std::nullopt;
  std::string name = rest.substr(slash + 1);
  if (name.contains('*') || !names::check_repository_pattern(name)) return std::nullopt;
  return Repository{host->str(), std::move(name)};
}

Result<Repository> choose_repository(const Request& request) {
  const std::string usual_host = to_lower(request.caller.get("GH_HOST").value_or(std::string(kGithub)));
  const std::string remedy = "name it with --repository OWNER/NAME, or HOST/OWNER/NAME for GitHub Enterprise Server";
  if (request.repository) {
    if (auto named = parse_repository(*request.repository, usual_host)) return std::move(*named);
    return fail("--repository does not name one repository", remedy);
  }
  Settings settings;
  if (const auto git = TRY(find_git_folder(request.project))) {
    TRY(read_settings(*git + "/config", Dialect::kGit, settings));
  }
  const Setting* origin = find_setting(settings, "remote.origin.url");
  if (origin == nullptr) return fail("this folder is in no repository that has a remote called origin", remedy);
  auto found = parse_repository(origin->value, usual_host);
  // A sandbox may have written this file, so it does not get to choose which host is sent the token.
  if (!found || (found->host != kGithub && found->host != usual_host)) {
    return fail(strf("the remote called origin is not a repository on {}", usual_host), remedy);
  }
  return std::move(*found);
}

/// As gh looks for it.
std::string token_source(const std::string& host, const Request& request, Outline& outline) {
  const std::string_view kind = host == kGithub ? "" : "ENTERPRISE_";
  for (const char* start : {"GH", "GITHUB"}) {
    if (const std::string name = strf("{}_{}TOKEN", start, kind); request.caller.get(name)) {
      return strf("{{env: {}}}", name);
    }
  }
  if (find_on_path("gh", request)) return strf("{{command: [gh, auth, token, --hostname, {}]}}", host);
  outline.note(strf("export GH_{}TOKEN before a run", kind));
  return strf("{{env: GH_{}TOKEN}}", kind);
}

}  // namespace

Result<> add_git_config(const Request& request, Outline& outline, std::string_view more) {
  const Settings settings = TRY(own_git_config(request));
  std::string user;
  for (const char* key : {"name", "email"}) {
    auto value = request.caller.get("GIT_AUTHOR_" + to_upper(key));
    if (const Setting* set = find_setting(settings, strf("user.{}", key)); set != nullptr && !value) value = set->value;
    // Within quotes, git's escapes for a quote and a backslash are JSON's.
    if (value) user += strf("  {} = {}\n", key, in_quotes(*value));
  }
  const std::string content = strf("{}{}{}", user.empty() ? "" : "[user]\n", user, more);
  if (!content.empty()) outline.add_file("~/.gitconfig", content, "None of your other git settings comes along.");
  return {};
}

Result<> add_github(const Request& request, Outline& outline) {
  const auto [host, name] = TRY(choose_repository(request));
  const bool is_public = host == kGithub;
  const std::string api_host = is_public ? "api." + host : host;
  const std::string api = strf("{}/repos/{}", is_public ? "" : "/api/v3", name);
  outline.note(strf("the sandbox may fetch {}/{}, push to agent/** and open pull requests", host, name));

  TRY(add_git_config(request, outline,
                     strf("[url \"https://{0}/\"]\n  insteadOf = git@{0}:\n  insteadOf = ssh://git@{0}/\n", host)));
  outline.set_variable("GH_REPO", strf("{}/{}", host, name));
  if (!is_public) outline.set_variable("GH_HOST", host);
  outline.set_variable("GH_NO_UPDATE_NOTIFIER", "1");
  if (find_on_path("gh", request)) grant_program("gh", request, outline);

  outline.add_route("Fetch one repository, and push only to branches under agent/.", strf(R"(- host: {}
  git: {{repositories: [{}], fetch: true, push: ["refs/heads/agent/**"]}}
  capability: github-git)",
                                                                                          host, in_quotes(name)));
  outline.add_route(strf("Open a pull request. /graphql stays closed, since it can change any branch. In place of\n"
                         "`gh pr create`: gh api repos/{}/pulls -f title=TITLE -f head=agent/BRANCH -f base=main",
                         name),
                    strf("- host: {}\n  methods: [POST]\n  paths: [{}]\n  capability: github-api", api_host,
                         in_quotes(api + "/pulls")));
  outline.add_route("Read the repository's pull requests.",
                    strf("- host: {}\n  paths: [{}, {}]\n  capability: github-api", api_host, in_quotes(api),
                         in_quotes(api + "/pulls/**")));

  const std::string source = token_source(host, request, outline);
  outline.add(Outline::Part::kCapabilities, "github-git", "",
              strf("github-git:\n  source: {}\n  audience: [{}]\n  inject: {{basic: x-access-token}}", source, host));
  outline.add(Outline::Part::kCapabilities, "github-api", "",
              strf("github-api:\n  source: {}\n  audience: [{}]\n  inject: bearer\n  placeholder_env: {}", source,
                   api_host, is_public ? "GH_TOKEN" : "GH_ENTERPRISE_TOKEN"));
  return {};
}

}  // namespace sandboxctl::presets
