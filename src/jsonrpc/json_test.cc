#include <rapidcheck.h>

#include <bit>
#include <boost/json/parse.hpp>
#include <cmath>

#include "base/testing.h"
#include "jsonrpc/lines.h"
#include "jsonrpc/message.h"

namespace sandboxctl::jsonrpc {
namespace {

std::string rewritten(std::string_view text, Reading reading = Reading::kJudged) {
  const auto value = parse(text, reading);
  return value ? write(*value) : value.error().message;
}

TEST(Json, RefusesWhatCouldBeReadInTwoWays) {
  EXPECT_EQ(rewritten(R"({"a":1,"\u0061":2})"), "a key is repeated");
  EXPECT_EQ(rewritten(R"([{"a":1,"a":1}])", Reading::kRelayed), "a key is repeated");
  for (const char* twin : {"Risk", "ri\u017fk", "ris\u212a", "r\u0131sk"}) {
    const std::string text = strf(R"({{"risk":1,"{}":2}})", twin);
    EXPECT_EQ(rewritten(text), "two keys of one object differ only in case");
    EXPECT_EQ(rewritten(text, Reading::kRelayed), text);
  }
  for (const char* bad : {"", "{} {}", "[1,]", "\"\xff\"", R"("\ud800")", "NaN", "01", "{}//", "\xef\xbb\xbf{}"}) {
    EXPECT_EQ(rewritten(bad), "it is not JSON") << bad;
  }
}

TEST(Json, HoldsToItsLimits) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(rewritten(nested(kMaxNesting)), nested(kMaxNesting));
  EXPECT_EQ(parse(nested(kMaxNesting + 1), Reading::kRelayed).error().errnum, E2BIG);
  EXPECT_EQ(parse(std::string(kMaxMessageBytes, ' ') + "1", Reading::kRelayed).error().errnum, E2BIG);
}

TEST(Json, JudgesTheNumberThatItWritesAndRelaysAnyExactly) {
  EXPECT_EQ(rewritten("[500.00000000000000000001,5E2,18446744073709551615,0.1]"),
            "[500.0,500.0,18446744073709551615,0.1]");
  for (const char* beyond : {"1e999", "18446744073709551616", "-9223372036854775809", "1e-999"}) {
    EXPECT_EQ(rewritten(beyond), "a number is beyond the range of 64 bits");
    EXPECT_EQ(rewritten(beyond, Reading::kRelayed), beyond);
  }
  EXPECT_EQ(rewritten("3.14159265358979323846", Reading::kRelayed), "3.14159265358979323846");
  EXPECT_TRUE(rc::check([](uint64_t bits) {
    const auto number = std::bit_cast<double>(bits * 0x9e3779b97f4a7c15);
    RC_PRE(std::isfinite(number));
    RC_ASSERT(parse(write(Value(number)), Reading::kJudged).value().as_double() == number);
  }));
}

TEST(Json, EqualValuesHaveOneCanonicalText) {
  EXPECT_EQ(canonical(must(parse(R"({"b": [1.0, -0.0], "a": {"d": 1e2, "c": "\u000a"}})", Reading::kJudged))),
            R"({"a":{"c":"\n","d":100},"b":[1,0]})");
  EXPECT_EQ(indented(must(parse(R"({"b":[],"a":[1]})", Reading::kJudged))),
            "{\n  \"a\": [\n    1\n  ],\n  \"b\": []\n}");
}

TEST(Json, WhatItAcceptsIsWrittenOnOneLineAndMeansTheSameToAnotherParser) {
  const std::string sample = R"({"a":[1,-2,true,null,{"b":"x\n\u0001\"\\é"}],"c":{"d":[],"e":""}})";
  EXPECT_TRUE(rc::check([&] {
    std::string text = sample;
    for (int edits = *rc::gen::inRange(0, 3); edits > 0; --edits) {
      text.replace(*rc::gen::inRange<size_t>(0, text.size()), *rc::gen::inRange<size_t>(0, 2), 1,
                   *rc::gen::elementOf(std::string("{}[]\",:\\ac1 \n")));
    }
    const auto value = parse(text, Reading::kJudged);
    if (!value) return;
    RC_ASSERT(!write(*value).contains('\n'));
    RC_ASSERT(boost::json::parse(write(*value)) == boost::json::parse(text));
  }));
}

TEST(Message, HasExactlyOneMeaning) {
  for (const char* good :
       {R"({"jsonrpc":"2.0","id":"a","method":"m","params":{"x":1}})", R"({"jsonrpc":"2.0","method":"m"})",
        R"({"jsonrpc":"2.0","id":1,"result":{}})", R"({"jsonrpc":"2.0","error":{"code":1}})"}) {
    EXPECT_EQ(write(parse_message(good, Reading::kJudged).value()), good);
  }
  for (const char* members :
       {R"("id":1)", R"("id":null,"method":"m")", R"("id":1.5,"method":"m")", R"("id":1,"method":"")",
        R"("id":1,"method":"m","params":[])", R"("id":1,"method":"m","result":{})", R"("id":1,"result":1)",
        R"("id":1,"error":{})", R"("ID":1,"method":"m")"}) {
    EXPECT_EQ(parse_message(strf(R"({{"jsonrpc":"2.0",{}}})", members), Reading::kJudged).error().code,
              kInvalidRequest);
  }
  EXPECT_EQ(parse_message("[]", Reading::kJudged).error().words, "it is a batch");
  EXPECT_EQ(parse_message(R"({"id":4,"method":"m"})", Reading::kJudged).error().id, 4);
}

std::vector<std::string> lines_in(std::string_view stream, size_t piece) {
  Lines lines;
  std::vector<std::string> found;
  for (size_t start = 0; start < stream.size(); start += piece) {
    std::string_view input = stream.substr(start, piece);
    while (const auto line = lines.next(input)) found.emplace_back(line->too_long ? "too long" : line->text);
  }
  return found;
}

TEST(Lines, AreTheSameHoweverTheStreamIsCut) {
  using Texts = std::vector<std::string>;
  for (size_t piece = 1; piece < 20; ++piece) EXPECT_EQ(lines_in("one\r\n\n \ntwo\nthr", piece), (Texts{"one", "two"}));
  EXPECT_EQ(lines_in(std::string(kMaxMessageBytes + 70000, 'x') + "\nnext\n", 65536), (Texts{"too long", "next"}));
}

}  // namespace
}  // namespace sandboxctl::jsonrpc
