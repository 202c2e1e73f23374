#include "jsonrpc/schema.h"

#include <algorithm>

#include "base/testing.h"
#include "jsonrpc/pattern.h"

namespace sandboxctl::jsonrpc {
namespace {

/// JSON, with ' for ".
Value json_from(std::string text) {
  std::ranges::replace(text, '\'', '"');
  return must(parse(text, Reading::kRelayed));
}

std::optional<Schema::Violation> violation_of(const std::string& schema, const std::string& value) {
  return Schema::lenient(json_from(schema)).check(json_from(value));
}

TEST(Schema, EachKeywordTellsItsTwinsApart) {
  const std::vector<std::array<const char*, 3>> schema_good_and_bad{
      {"{'type':'integer'}", "2.0", "2.5"},
      {"{'type':['string','null']}", "null", "0"},
      {"{'enum':[1,{'a':1,'b':2}]}", "{'b':2,'a':1.0}", "true"},
      {"{'const':'a'}", "'a'", "'A'"},
      {"{'maximum':9007199254740992}", "9007199254740992", "9007199254740993"},
      {"{'minimum':0}", "18446744073709551615", "-5e-324"},
      {"{'exclusiveMaximum':1}", "0.5", "1"},
      {"{'exclusiveMinimum':1}", "'0'", "1"},
      {"{'multipleOf':0.01}", "19.99", "19.995"},
      {"{'multipleOf':2}", "9007199254740994", "9007199254740993"},
      {"{'maxLength':2}", "'é😀'", "'abc'"},
      {"{'minLength':2}", "'ab'", "'😀'"},
      {"{'pattern':'^a+$'}", "'aa'", "'aa\\n'"},
      {"{'items':{'type':'number'},'prefixItems':[{'type':'string'}]}", "['a',1]", "['a','b']"},
      {"{'items':[{}],'additionalItems':false}", "[1]", "[1,2]"},
      {"{'minItems':1,'maxItems':1}", "[1]", "[]"},
      {"{'uniqueItems':true}", "[1,'1']", "[1,1.0]"},
      {"{'contains':{'const':1},'maxContains':1}", "[1,2]", "[1,1]"},
      {"{'required':['a']}", "{'a':null}", "{}"},
      {"{'maxProperties':1}", "{'a':1}", "{'a':1,'b':1}"},
      {"{'properties':{'max':{'maximum':1}}}", "{'other':9}", "{'MAX':9}"},
      {"{'patternProperties':{'^x':{'const':1}},'additionalProperties':false}", "{'xa':1}", "{'y':1}"},
      {"{'propertyNames':{'maxLength':1}}", "{'a':1}", "{'ab':1}"},
      {"{'dependentRequired':{'a':['b']}}", "{'b':1}", "{'a':1}"},
      {"{'dependencies':{'a':{'required':['b']}}}", "{'a':1,'b':1}", "{'a':1}"},
      {"{'allOf':[{'minimum':1},{'maximum':2}]}", "1", "3"},
      {"{'anyOf':[{'const':1},{'const':2}]}", "2", "3"},
      {"{'oneOf':[{'minimum':1},{'minimum':2}]}", "1", "2"},
      {"{'not':{'const':1}}", "2", "1"},
      {"{'if':{'minimum':0},'then':{'const':1},'else':{'const':-1}}", "-1", "2"},
      {"{'type':'array','items':{'$ref':'#'}}", "[[],[[]]]", "[[1]]"},
      {"{'$ref':'#/$defs/a%20b','$defs':{'a b':{'const':1}}}", "1", "2"},
      {"{'$ref':'#one','$defs':{'a':{'$anchor':'one','const':1}}}", "1", "2"},
      {"{'type':'string','format':'email','x-own':1}", "'no address'", "1"},
  };
  for (const auto& [schema, good, bad] : schema_good_and_bad) {
    EXPECT_FALSE(violation_of(schema, good)) << schema;
    const auto violation = violation_of(schema, bad);
    EXPECT_TRUE(violation && !violation->unenforceable) << schema;
  }
  const auto deep = violation_of("{'properties':{'a':{'items':{'maximum':5}}}}", "{'a':[1,77]}").value();
  EXPECT_EQ(deep.where + " " + deep.words, "/a/1 must be at most 5");
}

TEST(Schema, WhatCannotBeEnforcedRefusesTheValuesThatReachIt) {
  for (const std::string part :
       {"{'$ref':'https://schemas.test/a'}", "{'$ref':'#/absent'}", "{'$ref':'#absent'}", "{'$dynamicRef':'#a'}",
        "{'unevaluatedProperties':false}", "{'$schema':'https://schemas.test/own'}", "{'$id':'other'}",
        "{'pattern':'(a)\\\\1'}", "{'maximum':'5'}", "{'maximum':1e999}", "{'type':'int'}", "{'required':true}",
        "{'anyOf':{}}", "7"}) {
    const std::string schema = "{'properties':{'a':{'not':" + part + "}}}";
    EXPECT_TRUE(violation_of(schema, "{'a':1}").value().unenforceable) << part;
    EXPECT_FALSE(violation_of(schema, "{'b':1}")) << part;
    EXPECT_FALSE(Schema::strict(json_from(schema))) << part;
  }
}

TEST(Schema, TheWorkIsBounded) {
  EXPECT_TRUE(violation_of("{'$ref':'#'}", "1").value().unenforceable);
  EXPECT_TRUE(violation_of("{'anyOf':[{'$ref':'#'},{'$ref':'#'}]}", "1").value().unenforceable);
  std::string doubling = "{'$ref':'#/$defs/0','$defs':{";
  for (int i = 0; i < 60; ++i)
    doubling += strf("'{0}':{{'allOf':[{{'$ref':'#/$defs/{1}'}},{{'$ref':'#/$defs/{1}'}}]}},", i, i + 1);
  EXPECT_EQ(violation_of(doubling + "'60':true}}", "1").value().words, "it takes too much work to check");
  EXPECT_FALSE(must(Pattern::compile("^(a+)+$")).matches(std::string(100'000, 'a') + "!"));
}

TEST(Schema, AStrictOneEnforcesFormatsAndKnowsEveryKeyword) {
  EXPECT_FALSE(Schema::strict(json_from("{'items':{'maximun':5}}")));
  EXPECT_FALSE(Schema::strict(json_from("{'format':'colour'}")));
  const Schema date = must(Schema::strict(json_from("{'format':'date'}")));
  EXPECT_FALSE(date.check("2026-07-28"));
  EXPECT_TRUE(date.check("2026-13-28"));
}

TEST(Pattern, MeansWhatItDoesInJavaScript) {
  const std::vector<std::array<const char*, 3>> pattern_good_and_bad{
      {R"(^(?!\.)(?!.*\.\.)[a-z.]+$)", "a.b", "a..b"},
      {R"(^(?=.{1,3}$)[(a)]+)", "aaa", "aaaa"},
      {R"(^\u00e9[\u0041-\u0042]$)", "éB", "éC"},
      {R"(^\S+$)", "ab", "a\u00a0b"},
      {"^a.b$", "a\tb", "a\rb"},
      {"^(?<name>a)[^]$", "a\n", "a"},
  };
  for (const auto& [source, good, bad] : pattern_good_and_bad) {
    const Pattern pattern = must(Pattern::compile(source));
    EXPECT_TRUE(pattern.matches(good) && !pattern.matches(bad)) << source;
  }
  for (const char* source : {"^(?!a)b|c", "a(?=b)", "(?<!a)b", "^(?!a)?b", "("})
    EXPECT_FALSE(Pattern::compile(source)) << source;
}

}  // namespace
}  // namespace sandboxctl::jsonrpc
