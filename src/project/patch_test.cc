#include "project/patch.h"

#include <rapidcheck.h>

#include "base/testing.h"
#include "base/text.h"
#include "project/line_diff.h"

namespace sandboxctl::project {
namespace {

/// Follows the hunks, and checks each line that they say `before` has.
std::string patched(std::string_view before, std::string_view hunks) {
  std::string after;
  size_t line = 0;
  const auto take_line = [&] {
    const std::string_view taken = before.substr(0, std::min(before.find('\n'), before.size() - 1) + 1);
    before.remove_prefix(taken.size());
    ++line;
    return taken;
  };
  const auto lines = split(hunks, '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    if (lines[i].starts_with("@@")) {
      const std::string_view range = split(lines[i], ' ')[1].substr(1);
      const size_t start = *parse_integer<size_t>(split(range, ',')[0]) - (range.ends_with(",0") ? 0 : 1);
      while (line < start) after += take_line();
    } else if (!lines[i].starts_with('\\')) {
      const std::string text = std::string(lines[i].substr(1)) + (lines[i + 1].starts_with('\\') ? "" : "\n");
      if (lines[i][0] != '+' && take_line() != text) return "(does not apply)";
      if (lines[i][0] != '-') after += text;
    }
  }
  return after.append(before);
}

TEST(LineDiff, AlwaysTurnsTheOneTextIntoTheOther) {
  EXPECT_TRUE(rc::check([] {
    const auto text = rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab\n\n\n")));
    const std::string before = *text;
    const std::string after = *text;
    RC_ASSERT(patched(before, diff_lines(before, after, *rc::gen::inRange<size_t>(0, 4)).hunks) == after);
  }));
}

TEST(LineDiff, IsRightForTextsThatAreSearchedInParts) {
  std::string before;
  std::string after;
  for (int i = 0; i < 45'000; ++i) {
    before += strf("{}\n", i % 977);
    if (i % 1000 != 0) after += strf("{}\n", i % 977);
  }
  const LineDiff diff = diff_lines(before, after);
  EXPECT_TRUE(patched(before, diff.hunks) == after);
  EXPECT_LT(diff.removed, 60U);
}

TEST(Patch, QuotesNamesAsGitDoes) {
  EXPECT_EQ(quoted_path("two words"), "two words");
  EXPECT_EQ(quoted_path("a\t\"\\\x1b\xc3\xa9"), R"("a\t\"\\\033\303\251")");
}

TEST(Patch, ShowsATerminalNoControlCharacterOfAFiles) {
  EXPECT_EQ(for_terminal("@@ -1 +1 @@\n+\ta\r\x1b[2K\t\n", false), "@@ -1 +1 @@\n+\ta\\x0d\\x1b[2K\t\n");
}

}  // namespace
}  // namespace sandboxctl::project
