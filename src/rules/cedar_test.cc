// What comparing with the official Cedar cannot show: errors' words, bounds, macros, and the JSON of a sandbox.

#include <rapidcheck.h>

#include "base/testing.h"
#include "rules/evaluator.h"
#include "rules/json.h"
#include "rules/parser.h"

namespace sandboxctl::rules {
namespace {

std::string permit_when(std::string_view test) {
  return strf("permit(principal, action, resource)\nwhen {{ {} }};", test);
}

std::string repeated(std::string_view text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

/// "allow", "deny", or what went wrong.
std::string outcome_of(std::string_view source) {
  const auto program = parse("r", source);
  if (!program) return program.error().message + " | " + program.error().remedy;
  const Request request = must(request_from_json(
      R"({"principal": "U::\"a\"", "action": "Action::\"b\"", "resource": {"type": "R", "id": "c"}, "context": {"n": 5}})"));
  const Answer answer = authorize(*program, request, {});
  if (!answer.errors.empty()) return strf("{}: {}", answer.errors[0].second.line, answer.errors[0].second.cause);
  return answer.allowed ? "allow" : "deny";
}

void expect_outcomes(std::initializer_list<std::pair<std::string, std::string_view>> cases) {
  for (const auto& [source, expected] : cases) {
    const std::string outcome = outcome_of(source);
    EXPECT_TRUE(outcome.contains(expected))
        << source.substr(0, 200) << "\ngave:  " << outcome << "\nlacks: " << expected;
  }
}

TEST(Cedar, ErrorsGiveLineCauseAndSuggestion) {
  expect_outcomes({
      {"\n\nforbit(principal, action, resource);",
       "r:3: expected `permit` or `forbid`, found `forbit` | did you mean `forbid`?"},
      {"permit(principal, action, resource)", "r:1: expected `when`, `unless` or `;`, found the end"},
      {"permit(principal == ?principal, action, resource);", "templates are not supported"},
      {"permit(action, principal, resource);", "in that order"},
      {"permit(principal, action == User::\"a\", resource);", "a scope cannot constrain `action`"},
      {permit_when("contxt.n"), "r:2: there is no variable `contxt` | did you mean `context`?"},
      {permit_when("context.n = 5"), "r:2: unexpected character `=` | compare with `==`"},
      {permit_when("[1].contain(1)"), "did you mean `contains`?"},
      {permit_when("context.n < 1.5"), "decimal(\"1.5\")"},
      {permit_when("1 < 2 < 3"), "cannot be chained"},
      {permit_when("\"a\nb\" == \"\\q\""), "r:3: this string has an invalid escape"},
      {permit_when("Lists::Blocked(context.n)"), "information providers are not supported"},
      {"// \xff", "r:1: this is not UTF-8"},
      {permit_when("true &&\n9223372036854775807 + context.n > 0"), "3: the result does not fit in 64 bits"},
      {permit_when("context.m"), "2: the attribute `m` is missing"},
  });
}

TEST(Cedar, EveryWayToNestIsBounded) {
  const std::pair<std::string_view, std::string_view> kWays[] = {
      {"(", ")"}, {"[", "]"}, {"{a:", "}"}, {"!(", ")"},        {"ip(", ")"},          {"if true then 1 else ", ""},
      {"1+", ""}, {"1*", ""}, {"", ".a"},   {"", ".isEmpty()"}, {"[].contains(", ")"}, {"same(", ")"}};
  for (const auto& [before, after] : kWays) {
    const auto nested = [&](size_t times) {
      return "def cedar same(?x) { ?x };" + permit_when(repeated(before, times) + "context" + repeated(after, times));
    };
    EXPECT_TRUE(parse("r", nested(90))) << before << after;
    EXPECT_TRUE(error_of(parse("r", nested(20'000))).contains("more than 100 levels deep")) << before << after;
  }
  EXPECT_TRUE(error_of(record_from_untrusted_json(repeated("{\"a\":", 100'000))).contains("more than 100 levels"));
}

TEST(Cedar, SizeIsBoundedButLongListsAreFine) {
  expect_outcomes({
      {permit_when(repeated("context.n == 0 || ", 2000) + "true"), "allow"},
      {std::string(kMaxSourceBytes + 1, ' '), "longer than 1048576 bytes"},
      {"def cedar twice(?x) { {a: ?x, b: ?x} };" + permit_when(repeated("twice(", 60) + "1" + repeated(")", 60)),
       "more than 64 MiB once expanded"},
  });
}

TEST(Cedar, MacrosExpandAsExpressions) {
  const std::string twice = "def cedar twice(?x) { ?x * 2 };\n";
  expect_outcomes({
      {permit_when("twice(context.n + 1) == 12") + twice, "allow"},
      {twice + permit_when("twice(twice(1)) == 5"), "deny"},
      {twice + permit_when("twice(1, 2) == 2"), "r:3: `twice` takes 1 argument(s), not 2"},
      {twice + permit_when("twise(1) == 2"), "did you mean `twice`?"},
      {twice + twice, "r:2: `twice` is already defined, on line 1"},
      {"def cedar loop() { loop() };", "a macro cannot call a macro"},
      {"def cedar unused(?size) { ?sise };", "did you mean `?size`?"},
      {"def cedar ip(?x) { ?x };", "built into Cedar"},
  });
}

TEST(Cedar, AnySequenceOfTokensGetsAnAnswerOrALine) {
  const std::vector<std::string> pieces = {"(",        ")",  "[",   "]",    "{",     "}",    ",",       ".",    "::",
                                           ":",        "-",  "!",   "1",    "\"a\"", "\"\\", "if",      "then", "else",
                                           "is",       "in", "has", "like", "&&",    "==",   "context", "U",    "ip",
                                           "temporal", "?x", ";",   "def",  "cedar", "@",    "when"};
  EXPECT_TRUE(rc::check([&] {
    std::string text;
    for (const auto& piece : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))
      text += piece + " ";
    for (const std::string& source : {text, permit_when(text)}) {
      const auto program = parse("r", source);
      if (!program) RC_ASSERT(program.error().message.starts_with("r:"));
    }
  }));
}

TEST(CedarJson, BadInputSaysWhatIsWrong) {
  const std::string a = R"({"type": "U", "id": "a"})";
  const std::pair<std::string, std::string_view> kCases[] = {
      {"[\n{", "line 2: this is not JSON"},
      {"[] []", "this is not JSON"},
      {"{}", "must be an array"},
      {R"([{"uid": )" + a + R"(, "parent": []}])", "unknown key \"parent\""},
      {R"([{"uid": )" + a + R"(, "parents": [)" + a + "]}]", "is its own ancestor"},
      {R"([{"uid": )" + a + R"(}, {"uid": )" + a + R"(, "attrs": {"x": 1}}])", "listed twice"},
      {R"([{"uid": )" + a + R"(, "attrs": {"x": 1, "x": 2}}])", "the key \"x\" is repeated"},
      {R"([{"uid": )" + a + R"(, "attrs": {"x": 1.5}}])", "1.5 is not a whole number"},
      {R"([{"uid": )" + a + R"(, "attrs": {"x": null}}])", "no null"},
      {R"([{"uid": )" + a + R"(, "tags": {"x": {"__extn": {"fn": "ip", "arg": "1"}}}}])", "ip(\"1\") is not valid"},
      {R"([{"uid": {"type": "U:V", "id": "a"}}])", "not the name of a type"},
  };
  for (const auto& [text, cause] : kCases) {
    EXPECT_TRUE(error_of(entities_from_json(text)).contains(cause)) << error_of(entities_from_json(text));
  }
}

TEST(UntrustedJson, ANumberHasOneMeaningHoweverItIsWritten) {
  const auto read = [](std::string_view value) {
    return must(record_from_untrusted_json(strf("{{\"a\": {}}}", value)));
  };
  for (const char* thousand : {"1000", "1e3", "1000.0", "0.1E+4"}) EXPECT_EQ(read(thousand).str(), "{\"a\": 1000}");
  EXPECT_EQ(read("-12.34").str(), "{\"a\": decimal(\"-12.3400\")}");
  for (const char* other : {"0.00001", "1e400", "9223372036854775808"}) EXPECT_EQ(read(other).find("a")->text(), other);
  EXPECT_EQ(read("null").str(), "{}");
  EXPECT_EQ(read("[1, null, 1]").str(), "{\"a\": [1]}");
  EXPECT_TRUE(read(R"({"__entity": {"type": "U", "id": "a"}})").find("a")->is(Kind::kRecord));
}

TEST(UntrustedJson, WhatAServerCouldReadOtherwiseIsRefused) {
  for (const char* text : {R"({"sk": 1, "sk": 2})", R"({"sk": 1, "s\u006b": 2})", R"({"sk": null, "SK": 2})",
                           R"({"sk": 1, "\u017f\u212a": 2})", R"({"id": 1, "\u0131d": 2})",
                           R"({"id": 1, "\u0130D": 2})", R"({"a": [{"sk": 1, "sk": 1}]})"}) {
    EXPECT_EQ(error_of(record_from_untrusted_json(text)), "line 1: a key is repeated") << text;
  }
  for (const char* text : {"{} {}", "{\"a\": 1,}", "{/**/}", "[]", "null", "\xef\xbb\xbf{}", "{\"a\": \"\xff\"}"}) {
    EXPECT_FALSE(record_from_untrusted_json(text)) << text;
  }
}

}  // namespace
}  // namespace sandboxctl::rules
