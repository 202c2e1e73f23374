#include "project/planted.h"

#include "base/testing.h"
#include "project/git_index.h"
#include "project/git_state.h"
#include "project/merge.h"

namespace sandboxctl::project {
namespace {

/// Each file is its content, or "-> TARGET".
Side side_with(const std::map<std::string, std::string>& files) {
  Side side;
  for (const auto& [path, text] : files) {
    const bool is_link = text.starts_with("-> ");
    side.listing[path] = {
        .mode = is_link ? S_IFLNK | 0777U : S_IFREG | 0644U, .size = text.size(), .text = text.substr(is_link ? 3 : 0)};
    for (auto folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
      side.listing[std::string(folder)] = {.mode = S_IFDIR | 0755};
    }
  }
  return side;
}

bool is_held(const std::map<std::string, std::string>& host, const std::map<std::string, std::string>& added,
             const std::string& path) {
  auto all = added;
  all.insert(host.begin(), host.end());
  const Side before = side_with(host);
  const Side after = side_with(all);
  const Repositories repositories(before.listing, after.listing);
  const Surroundings around{"/home/me/app", "/home/me"};
  const Item file{.mode = S_IFREG | 0644};
  return Planted(before, after, repositories, around)
      .why(Change{path, {}, item_at(after.listing, path).value_or(file)})
      .has_value();
}

TEST(Planted, KnowsANameInEverySpellingThatSomeFileSystemAccepts) {
  for (const char* path : {".envrc", "a/.ENVRC", ".envrc. ", ".envrc::$DATA", ".v\u017fcode/x", ".en\u200cvrc", "GIT~1",
                           "a/.Git", "x.code-workspace", ".cargo/Config.toml", ".gitcon\ufb01g"}) {
    EXPECT_TRUE(is_held({}, {}, path)) << path;
  }
  for (const char* path :
       {"envrc", ".envrc.example", ".gitignore", "config", "cargo/config", ".github/README.md", "hooks/x"}) {
    EXPECT_FALSE(is_held({}, {}, path)) << path;
  }
}

TEST(Planted, FollowsHooksPathHoweverItIsWritten) {
  for (const char* config :
       {"[core]\n\thooksPath = tools/h\n", "[CORE] HOOKSPATH=\"tools/h\" ; why", "[core]\nhookspath=too\\\nls/h",
        "[core]\nhookspath=~/app/tools/h/", "[a \"]\"]\nb\n[core]\nhookspath=/home/me/app/x/../tools/h"}) {
    EXPECT_TRUE(is_held({{".git/config", config}}, {}, "tools/h/pre-commit")) << config;
    EXPECT_FALSE(is_held({{".git/config", config}}, {}, "tools/other")) << config;
  }
  const std::map<std::string, std::string> host{{".git/config", "[include]\npath=../shared"},
                                                {"shared", "[core]\nhookspath=."}};
  EXPECT_TRUE(is_held(host, {}, "pre-commit"));
  EXPECT_FALSE(is_held(host, {}, "README"));
}

TEST(Planted, HoldsEachLinkOnTheWayAndWhereItLeads) {
  const std::map<std::string, std::string> host{{".git/config", "[core]\nhookspath=tools/h"}};
  const std::map<std::string, std::string> links{
      {"tools", "-> a"}, {"a/h/pre-commit", "-> ../../run"}, {"loop", "-> loop"}};
  for (const char* path : {"tools", "a/h/pre-commit", "a/h/other", "run", "loop"})
    EXPECT_TRUE(is_held(host, links, path)) << path;
  EXPECT_FALSE(is_held(host, links, "a/other"));
  EXPECT_TRUE(is_held({}, {{".github", "-> x"}}, "x/workflows/ci.yml"));
  EXPECT_TRUE(is_held({}, {{"a/up", "-> .."}, {"out", "-> a/up/.."}}, "out"));
  EXPECT_FALSE(is_held({}, {{"a/up", "-> .."}}, "a/up"));
}

TEST(GitState, TakesNoPathFromPackedRefsThatLeavesRefs) {
  const std::string id(40, 'a');
  const Side side =
      side_with({{".git/packed-refs", strf("{0} refs/../hooks/x\n{0} config\n{0} refs//x\n{0} refs/heads/a\n", id)}});
  const Listing listing = must(by_meaning(side, Repositories(side.listing, {})));
  EXPECT_EQ(paths_below(listing, ".git"), std::vector<std::string>{".git/refs/heads/a"});
}

TEST(GitState, ReadsNoGistFromAnIndexThatIsCutShort) {
  const std::string entry = std::string(60, '\1') + std::string("\0\1a\0", 4);
  const std::string index = std::string("DIRC\0\0\0\2\0\0\0\1", 12) + entry + std::string(20, 'c');
  std::string touched = index;
  touched[20] = 'x';
  std::string staged = index;
  staged[55] = 'x';
  EXPECT_EQ(index_gist(touched), index_gist(index));
  EXPECT_NE(index_gist(staged), index_gist(index));
  for (size_t size = 0; size < index.size(); ++size) EXPECT_EQ(index_gist(index.substr(0, size)), "") << size;
}

TEST(Merge, KeepsAFolderThatTheTargetStillUses) {
  const Side base = side_with({{"a/x", "1"}, {"b/x", "1"}, {"c/x", "1"}});
  const Side source = side_with({{"b", "file"}, {"c/x", "1"}, {"c/new", "1"}});
  const Side target = side_with({{"a/x", "1"}, {"a/own", "1"}, {"b/x", "1"}, {"b/own", "1"}});
  const Merge merged =
      must(merge(changes_between(base.listing, source.listing), target, target.listing, Repositories({}, {}), {}));
  Listing result = target.listing;
  amend(result, merged.steps);
  EXPECT_EQ(paths_below(result, ""), (std::vector<std::string>{"a", "a/own", "b", "b/own", "c", "c/new"}));
  ASSERT_EQ(merged.conflicts.size(), 1U);
  EXPECT_EQ(merged.conflicts[0].path, "b");
}

}  // namespace
}  // namespace sandboxctl::project
