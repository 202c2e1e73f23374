#include "base/word_list.h"

#include <gtest/gtest.h>

namespace sandboxctl {
namespace {

TEST(WordList, HoldsEachOfItsWordsAndNoPartOfOne) {
  for (const char* word : {"install", "add", "ci"}) EXPECT_TRUE(is_word_in(word, "install add ci")) << word;
  for (const char* word : {"inst", "stall", "d", "i", "cis", "Add", "add ci", " add"}) {
    EXPECT_FALSE(is_word_in(word, "install add ci")) << word;
  }
  EXPECT_TRUE(is_word_in("ci", "ci"));
  EXPECT_FALSE(is_word_in("ci", ""));
}

TEST(WordList, LooksOnPastAWordThatOnlyContainsTheOneSought) {
  EXPECT_TRUE(is_word_in("cpu", "cpuset hotcpu cpu"));
  EXPECT_TRUE(is_word_in("aa", "aaa aa"));
  EXPECT_FALSE(is_word_in("aa", "aaa"));
}

TEST(WordList, NeverHoldsTheEmptyWord) {
  for (const char* list : {"", " ", "a  b", "a "}) EXPECT_FALSE(is_word_in("", list)) << list;
}

TEST(WordList, IsDividedByItsSeparatorAlone) {
  EXPECT_TRUE(is_word_in("cpu", "rw,cpuacct,cpu", ','));
  EXPECT_TRUE(is_word_in("a b", "a b,c", ','));
  EXPECT_FALSE(is_word_in("a", "a b,c", ','));
  EXPECT_FALSE(is_word_in("rw,cpu", "rw,cpu", ','));
}

}  // namespace
}  // namespace sandboxctl
