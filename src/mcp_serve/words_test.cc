#include "mcp_serve/words.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/testing.h"
#include "base/text.h"

namespace sandboxctl::mcp_serve {
namespace {

using Words = std::vector<std::string>;

TEST(ShellWords, AreCutAtBlanksAndJoinedByQuotes) {
  EXPECT_EQ(must(split_words(" a\tb  c\n")), (Words{"a", "b", "c"}));
  EXPECT_EQ(must(split_words(R"(a '' "b c"'d $e' f\ g "\"\$\x" x=1 a#b)")),
            (Words{"a", "", "b cd $e", "f g", R"("$\x)", "x=1", "a#b"}));
  EXPECT_EQ(must(split_words("a \\\nb")), (Words{"a", "b"}));
}

TEST(ShellWords, RefuseWhatOnlyAShellCouldDo) {
  for (const char* line : {"a|b", "a;b", "a &", "a >b", "a $b", "a \"$b\"", "a `b`", "a *", "a ~", "a #b", "A=1 b",
                           "a\nb", "(a)", "a 'b"}) {
    EXPECT_FALSE(split_words(line)) << line;
  }
}

RC_GTEST_PROP(ShellWords, ReadBackWhatWasQuoted, (const Words& arguments)) {
  Words words = {"program"};
  std::string line = "program";
  for (const std::string& argument : arguments) {
    words.push_back(argument);
    line += " " + shell_word(argument);
  }
  RC_ASSERT(split_words(line).value_or(Words{}) == words);
}

}  // namespace
}  // namespace sandboxctl::mcp_serve
