#include "base/program.h"

#include "base/path.h"
#include "base/testing_system.h"

namespace sandboxctl {
namespace {

TEST(Program, ASiblingIsBesideThisOne) {
  const std::string own = must(own_program_path());
  EXPECT_EQ(last_component(own), "base_test");
  EXPECT_EQ(must(sibling_program("base_test")), own);
}

TEST(Program, ASearchPassesOverRelativeFoldersAndWhatCannotRun) {
  const ScratchTree tree;
  tree.folder("folder/tool");
  tree.write("plain/tool", "");
  for (const char* name : {"relative/tool", "first/tool", "second/tool"}) {
    tree.write(name, "");
    ASSERT_EQ(chmod(tree.at(name).c_str(), 0755), 0);
  }
  const std::string relative = std::filesystem::relative(tree.at("relative")).string();
  const std::string useless = strf(":{1}:{0}/absent:{0}/folder:{0}/plain", tree.path(), relative);
  EXPECT_EQ(search_program("tool", useless), std::nullopt);
  EXPECT_EQ(search_program("tool", strf("{1}:{0}/first:{0}/second", tree.path(), useless)), tree.at("first/tool"));
}

}  // namespace
}  // namespace sandboxctl
