#include "presets/presets.h"

#include <rapidcheck.h>

#include <algorithm>

#include "base/path.h"
#include "policy/testing.h"

namespace sandboxctl::presets {
namespace {

using Texts = std::vector<std::string>;
using policy::expect_error;

std::vector<names::IpAddress> pretend_to_resolve(const names::HostName& host) {
  const bool is_inside = host.str() == "inside.test";
  return {must(names::IpAddress::parse(is_inside                  ? "10.1.2.3"
                                       : host.str() == "own.test" ? "127.0.0.1"
                                                                  : "203.0.113.1"))};
}

class Presets : public testing::Test {
 protected:
  Presets() {
    caller_.set("HOME", home_);
    caller_.set("PATH", "/nonexistent");
    caller_.set("PIP_CONFIG_FILE", "/dev/null");  // So that this machine's own files do not count.
    caller_.set("NPM_CONFIG_GLOBALCONFIG", "/dev/null");
  }

  std::string write(const std::string& name, std::string_view text) { return scratch_.write("home/" + name, text); }
  void write_pip(std::string_view text) { caller_.set("PIP_CONFIG_FILE", write("pip.conf", text)); }
  void install(const std::string& name, std::string_view text = "") { chmod(write(name, text).c_str(), 0755); }
  void link(const std::string& name, const std::string& target) {
    std::filesystem::create_directories(parent_path(home_ + "/" + name));
    std::filesystem::create_symlink(target, home_ + "/" + name);
  }

  Request asking(Texts presets) {
    return {std::move(presets), auth_, repository_, caller_, home_, home_ + "/project", "/bin/sandboxctl",
            pretend_to_resolve};
  }
  std::string text(Texts presets) { return must(write_policy(asking(std::move(presets)))).policy; }
  policy::Policy loaded(Texts presets) {
    return must(policy::parse_policy(text(std::move(presets)), "p", "/", caller_));
  }
  std::string secret(const char* preset, const char* url) {
    return std::string(must(registry_secret(asking({preset}), url)).reveal());
  }

  /// Each as "HOST:PORT/FIRST_PATH CAPABILITY".
  Texts routes(Texts presets) {
    Texts all;
    for (const policy::Policy made = loaded(std::move(presets)); const policy::Route& route : made.network.routes) {
      const std::string start = route.git ? "/" + route.git->repositories.at(0) : route.paths.at(0).str();
      all.emplace_back(trim(strf("{}:{}{} {}", route.host.str(), route.port, start, route.capability)));
    }
    return all;
  }
  Texts read_only(Texts presets) {
    Texts all;
    for (const policy::Policy made = loaded(std::move(presets)); const policy::Grant& grant : made.filesystem.allow) {
      if (!grant.writable) all.emplace_back(path_beneath(grant.path, home_).value_or(grant.path));
    }
    return all;
  }

  ScratchFolder scratch_;
  std::string home_ = scratch_.path() + "/home";
  Environment caller_;
  std::optional<Auth> auth_;
  std::optional<std::string> repository_;
};

TEST_F(Presets, EveryCombinationLoadsAndNeedsNoWaiver) {
  repository_ = "acme/app";
  const Texts all = preset_names();
  for (unsigned chosen = 1; chosen < 1U << all.size(); ++chosen) {
    Texts some;
    for (size_t i = 0; i < all.size(); ++i) {
      if ((chosen >> i & 1U) != 0) some.push_back(all[i]);
    }
    const policy::Policy made = loaded(some);
    EXPECT_TRUE(made.warnings.empty()) << join(some, " ");
  }
  EXPECT_EQ(text({"node", "codex", "node"}), text({"codex", "node"}));
}

TEST_F(Presets, PipTakesVariablesOverInstallOverGlobal) {
  EXPECT_EQ(routes({"python"}), (Texts{"pypi.org:443/simple/**", "files.pythonhosted.org:443/packages/**"}));
  write_pip(
      "\xef\xbb\xbf[install]\r\nindex_url: https://b.test/pypi/simple/\r\n[global]\r\nindex-url = https://a.test\r\n"
      "extra-index-url =\r\n  http://c.test:8080/x/+simple\r\n  # https://no.test\r\n  https://d.test/whl\r\n");
  EXPECT_EQ(routes({"python"}), (Texts{"b.test:443/pypi/**", "d.test:443/whl/**", "c.test:8080/x/**"}));
  caller_.set("PIP_INDEX_URL", "https://E.test/simple");
  EXPECT_EQ(routes({"python"}).front(), "e.test:443/**");
  EXPECT_TRUE(text({"python"}).contains("PIP_TRUSTED_HOST: \"c.test:8080\""));
}

TEST_F(Presets, APasswordStaysWhereItIs) {
  write_pip(
      "[global]\nindex-url = https://me%40corp:hunter%2Fhunter2@a.test/simple\n"
      "extra-index-url = https://hunter-as-user@b.test https://c.test https://d.test");
  write(".netrc",
        "machine x.test login no password no\nmachine c.test\n login you\n password hunter-in-netrc\n"
        "default login all password hunter-default");
  EXPECT_FALSE(text({"python"}).contains("hunter"));
  EXPECT_EQ(secret("python", "https://a.test/simple/"), "hunter/hunter2");
  EXPECT_EQ(secret("python", "https://b.test/"), "Basic aHVudGVyLWFzLXVzZXI6");
  EXPECT_EQ(secret("python", "https://c.test/"), "hunter-in-netrc");
  expect_error(registry_secret(asking({"python"}), "https://d.test/"), "no login");
  const policy::Policy made = loaded({"python"});
  EXPECT_EQ(made.credentials.capabilities.at(0).inject.name, "me@corp");
  EXPECT_EQ(made.filesystem.deny.back().glob, home_ + "/.netrc");
}

TEST_F(Presets, NpmHasScopesAndThreeKindsOfLogin) {
  caller_.set("TOKEN", "hunter-token");
  write("project/.npmrc", "registry=https://planted.test");
  write(".npmrc",
        "registry = \"https://a.test/npm/all\"\n//a.test/npm/:_authToken=${TOKEN} ; mine\n"
        "@b:registry=https://b.test\n//b.test/:_auth=bWU6aHVudGVyLWF1dGg=\n@same:registry=https://b.test/\n"
        "@c:registry=https://c.test/\n//c.test/:username=me\n//c.test/:_password=aHVudGVyLXBhc3M=\n");
  EXPECT_EQ(routes({"node"}), (Texts{"a.test:443/npm/all/** node-registry", "b.test:443/** node-registry-2",
                                     "c.test:443/** node-registry-3"}));
  EXPECT_FALSE(text({"node"}).contains("hunter") || text({"node"}).contains("aHVudGVy"));
  EXPECT_EQ(secret("node", "https://a.test/npm/all/"), "hunter-token");
  EXPECT_EQ(secret("node", "https://b.test/"), "hunter-auth");
  EXPECT_EQ(secret("node", "https://c.test/"), "hunter-pass");
  caller_.set("npm_config_registry", "https://d.test");
  EXPECT_EQ(routes({"node"}).front(), "d.test:443/**");
}

TEST_F(Presets, ARegistryThatCannotWorkIsAnErrorThatQuotesNoSecret) {
  caller_.set("TOKEN", "hunter");
  for (const char* url : {"https://me:hunter@10.0.0.1/", "http://me:hunter@a.test/", "file:///hunter",
                          "https://localhost:4873", "https://a.test/?key=hunter", "https://a.test/${TOKEN}/",
                          "https://a.test/*/", "https://a.test:0", "https://me:hunter/2@a.test", "https://${UNSET}"}) {
    write(".npmrc", strf("registry={}", url));
    const auto written = write_policy(asking({"node"}));
    expect_error(written, "node: ");
    EXPECT_FALSE(error_of(written).contains("hunter")) << url;
  }
  caller_.set("NPM_CONFIG_USERCONFIG", "/dev/zero");
  expect_error(write_policy(asking({"node"})), "not a regular file");
}

TEST_F(Presets, OnlyAMirrorsPrivateAddressIsOpened) {
  write(".npmrc", "registry=https://inside.test\n@a:registry=https://own.test\n@b:registry=https://outside.test");
  const policy::Network network = loaded({"node"}).network;
  ASSERT_EQ(network.internal.size(), 1U);
  EXPECT_EQ(network.internal[0].first().str(), "10.1.2.3");
}

TEST_F(Presets, TheRepositoryIsTheOriginIfThatIsOnGithub) {
  const auto origin = [&](const char* url) {
    write("main/.git/config", strf("[remote \"origin\"]\n\turl = {}\n", url));
  };
  expect_error(write_policy(asking({"github"})), "origin", "--repository");
  write("project/.git", "gitdir: ../main/.git/worktrees/w\n");
  write("main/.git/worktrees/w/commondir", "../..\n");
  for (const char* url :
       {"git@github.com:acme/app.git", "ssh://git@github.com/acme/app", "https://me:hunter@github.com/acme/app.git/"}) {
    origin(url);
    EXPECT_EQ(routes({"github"}).front(), "github.com:443/acme/app github-git") << url;
    EXPECT_FALSE(text({"github"}).contains("hunter"));
  }
  for (const char* url :
       {"https://planted.test/acme/app", "https://github.com/acme/*", "https://github.com/acme", "../app"}) {
    origin(url);
    expect_error(write_policy(asking({"github"})), "not a repository on github.com");
  }
  repository_ = "git.corp.test/acme/app";
  EXPECT_EQ(routes({"github"}).at(1), "git.corp.test:443/api/v3/repos/acme/app/pulls github-api");
}

TEST_F(Presets, WhateverIsInTheUsersFilesStaysText) {
  write(".gitconfig", "[include]\npath = more\n[core]\nfsmonitor = run-me");
  write("more", "[User]\n  Name = \"A; B\" # comment\n");
  EXPECT_EQ(loaded({"codex"}).sandbox.files.at(0).content, "[user]\n  name = \"A; B\"\n");

  const Texts usual = routes({"codex"});
  const Texts pieces = {"\n", "\r", "\"", "'",  "\\",   ": ",     " #",     "network:", "- ",
                        "{",  "}",  "&a", "*a", "\xff", "\u2028", "\u0085", "é",        " "};
  EXPECT_TRUE(rc::check([&] {
    const std::string name = "x" + join(*rc::gen::container<Texts>(rc::gen::elementOf(pieces)), "");
    caller_.set("GIT_AUTHOR_NAME", name);
    const std::string content = loaded({"codex"}).sandbox.files.at(0).content;
    RC_ASSERT(std::ranges::count(content, '\n') == 2 && content.ends_with("\"\n"));
    RC_ASSERT(routes({"codex"}) == usual);
  }));
}

TEST_F(Presets, AnInstallFolderIsGrantedAndNothingWider) {
  caller_.set("PATH", strf("{0}/project/bin:{0}/.local/bin:{0}/.nvm/v20/bin:{0}", home_));
  install(".nvm/v20/bin/node");
  install(".local/lib/node_modules/@openai/codex/bin/codex.js", "#!/usr/bin/env node\n");
  link(".local/bin/codex", "../lib/node_modules/@openai/codex/bin/codex.js");
  install("private/keys/file");
  link("project/bin/codex", home_ + "/private/keys/file");
  EXPECT_EQ(read_only({"codex"}), (Texts{".local/bin", ".local/lib/node_modules", ".nvm/v20"}));

  install("claude");
  EXPECT_EQ(read_only({"claude-code"}), Texts{});
  install(".local/bin/claude");
  EXPECT_EQ(read_only({"claude-code"}), Texts{".local/bin"});
}

TEST_F(Presets, AnAgentSignsInAsTheUserDoes) {
  const auto by_login = [&](Texts presets) {
    return std::holds_alternative<policy::LoginSource>(
        loaded(std::move(presets)).credentials.capabilities.at(0).source);
  };
  auth_ = Auth::kLogin;
  expect_error(write_policy(asking({"codex"})), "holds no login", "codex login");
  write(".claude/.credentials.json", R"({"claudeAiOauth": {"refreshToken": "hunter"}})");
  write(".codex/auth.json", R"({"tokens": {"refresh_token": "hunter", "account_id": "a"}})");
  expect_error(write_policy(asking({"claude-code", "anthropic"})), "same route");
  auth_.reset();
  EXPECT_TRUE(by_login({"claude-code"}) && by_login({"codex"}));
  EXPECT_FALSE(text({"claude-code", "codex"}).contains("hunter"));
  caller_.set("ANTHROPIC_API_KEY", "key");
  caller_.set("OPENAI_API_KEY", "key");
  EXPECT_FALSE(by_login({"claude-code"}) || by_login({"codex"}));
}

}  // namespace
}  // namespace sandboxctl::presets
