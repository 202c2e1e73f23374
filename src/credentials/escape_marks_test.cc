#include "credentials/escape_marks.h"

#include <gtest/gtest.h>

#include "credentials/spellings.h"

namespace sandboxctl::credentials {
namespace {

TEST(EscapeMarks, AreAtEveryEscapeAndLineBreakInEveryLaneAndOnNoOtherKindOfByte) {
  for (int first = 0; first < 256; ++first) {
    for (int second = 0; second < 256; ++second) {
      const std::string start{static_cast<char>(first), static_cast<char>(second)};
      const std::string text = start + (start == "\\r" ? "\\n" : "0041");
      const bool may_be = first == '\n' || first == '%' || first == '\\';
      const bool must_be = may_be && (unescape(text).size > 0 || line_break(text, true).width > 0);
      for (size_t lane = 0; lane < (may_be ? kMarkedBytes : 1); ++lane) {
        const std::string placed = std::string(lane, '.') + text;
        const uint64_t marks = escape_marks(placed);
        const bool is_marked = (marks >> lane & 1) != 0;
        ASSERT_TRUE(is_marked ? may_be : !must_be) << first << ' ' << second << ' ' << lane;
        ASSERT_EQ(marks, portable_escape_marks(placed));
      }
    }
  }
}

TEST(EscapeMarks, EndWithTheText) {
  const std::string lines(2 * kMarkedBytes, '\n');
  EXPECT_EQ(escape_marks(""), 0U);
  EXPECT_EQ(escape_marks(std::string_view(lines).substr(0, 3)), 7U);
  EXPECT_EQ(escape_marks(lines), UINT64_MAX);
}

}  // namespace
}  // namespace sandboxctl::credentials
