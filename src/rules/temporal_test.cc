#include "rules/monitor_testing.h"
#include "rules/sandbox_schema.h"

namespace sandboxctl::rules::temporal {
namespace {

std::string refusal_of(std::string_view source) {
  const auto monitor = monitor_of(source);
  return monitor ? "(loads)" : monitor.error().message + " | " + monitor.error().remedy;
}

/// Each block is refused at its line, with those words.
void expect_refused(std::initializer_list<std::pair<std::string, std::string_view>> cases,
                    std::string_view macros = "") {
  for (const auto& [block, words] : cases) {
    const std::string refusal = refusal_of(strf("{}\n{}", macros, rule_with("\n" + block)));
    EXPECT_TRUE(refusal.starts_with("r.dw:3: ") && refusal.contains(words)) << block << "\n" << refusal;
  }
}

TEST(TemporalLoad, AcceptsEachForm) {
  for (const std::string_view block : {
           R"(formerly within 24h T::"a"::response{ input.s: context.input.s, output.n: -1, input.o: * })",
           R"(previous within 1d T::"a"::error{ callerPrincipal: principal, input.s: principal.team })",
           R"(!T::"a"::request{} since within 30m T::"b"::request{}{ input.any.x.y: decimal("0.5") })",
           R"(exists (p: User). formerly within 1s T::"a"::request{ callerPrincipal: p } && p != User::"x")",
           R"(exists (x: Long). x == 5 && formerly within 1s T::"a"::request{ input.n: x, input.tags: ["a"] })",
           R"(0 < 2 * count for (t: Timepoint). where formerly within 1h (T::"a"::request{} && tp(t)))",
           R"(bind(n, count for (s: String), (t: Timepoint). where T::"a"::request{ input.s: s } && tp(t), n > 0))",
       }) {
    EXPECT_EQ(refusal_of(rule_with(block)), "(loads)") << block;
  }
}

TEST(TemporalLoad, RefusesBadSyntax) {
  expect_refused({
      {"", "expected a condition"},
      {R"(formerly T::"a"::request{})", "within 1h"},
      {R"(formerly within 1w T::"a"::request{})", "s, m, h and d"},
      {R"(formerly within 25h T::"a"::request{})", "the longest is 24h"},
      {R"(formerly within 9223372036854775807d T::"a"::request{})", "the longest is 24h"},
      {R"(formerly within 1h T::"a"{})", "has no kind"},
      {R"(formerly within 1h T::"a"::request)", "write `{}`"},
      {R"(T::"a"::request{} || T::"b"::request{})", "no `||`"},
      {R"(context.input.s like "a*")", "no `like`"},
      {R"(context.input.tags.contains("a"))", "no methods"},
      {R"(Strings::Matches(context.input.s, "a").matched == true)", "information providers are not supported"},
      {R"(count for (t: Timepoint). where tp(t) == 1)", "needs parentheses"},
      {R"((T::"a"::request{} && T::"a"::request{}){ input.n: 1 })", "only an event"},
      {R"(exists (x). tp(x))", "a type"},
      {R"(exists (x: datetime). T::"a"::request{ input.at: x })", "no datetimes"},
      {std::string(200, '(') + "tp(t)" + std::string(200, ')'), "nested more than"},
  });
}

TEST(TemporalLoad, SuggestsWhatWasMisspelt) {
  expect_refused({
      {R"(formerly within 1h T::"a"::request{ input.tag: _ })", "did you mean `tags`?"},
      {R"(formerly within 1h T::"a"::request{ inpt.s: _ })", "did you mean `input`?"},
      {R"(formerly within 1h T::"a"::request{ input.tags: context.input.tgas })", "did you mean `tags`?"},
      {R"(formerly within 1h T::"a"::request{ input.s: principal.teem })", "did you mean `team`?"},
      {R"(formerly within 1h T::"a"::reponse{})", "did you mean `response`?"},
      {R"(formerly within 1h T::"zzz"::request{})", "zzz"},
      {R"(formely within 1h T::"a"::request{})", "did you mean `formerly`?"},
      {R"(exists (x: Strng). T::"a"::request{ input.s: x })", "did you mean `String`?"},
      {R"(count_withn(1h, T::"a"::request{}) > 1)", "did you mean `count_within`?"},
      {R"(formerly within 1h T::"a"::request{ output.n: 1 })", "only a response"},
  });
}

TEST(TemporalLoad, RefusesWrongTypes) {
  expect_refused({
      {R"(T::"a"::request{ input.n: "1" })", "never equals"},
      {R"(T::"a"::request{ input.tags: [1] })", "never equals"},
      {R"(exists (x: Long). T::"a"::request{ input.s: x })", "never equals"},
      {R"(exists (x: Box). T::"a"::request{ callerPrincipal: x })", "never equals"},
      {R"(exists (x: String). T::"a"::request{ input.s: x } && x > 1)", "whole number"},
      {R"(exists (x: Long). tp(x))", "takes a timepoint"},
      {R"(exists (t: Timepoint). T::"a"::request{ input.any.x: t })", "never equals"},
      {R"(exists (x: Long). T::"a"::request{ input.n: x } && x == _)", "wildcard"},
      {R"(exists (x: String). T::"a"::request{ input.s: x, input.tags: [x] })", "an array holds only"},
      {R"(T::"a"::request{ input.n: (count_within(1h, T::"a"::request{})) })", "computed value"},
      {R"(T::"a"::request{ input.at: context.input.at })", "datetime"},
  });
}

TEST(TemporalLoad, RefusesUnsafeVariables) {
  expect_refused({
      {R"(formerly within 1h T::"a"::request{ input.s: u })", "`u` is not declared"},
      {R"((exists (u: String). T::"a"::request{ input.s: u }) && u == "a")", "`u` is not declared"},
      {R"(exists (x: Long). T::"a"::request{})", "nothing gives `x` a value"},
      {R"(exists (x: Long). x > 1 && T::"a"::request{ input.n: x })", "`x` is tested before"},
      {R"(exists (x: Long). !!T::"a"::request{ input.n: x })", "`x` is tested before"},
      {R"(exists (x: Long). x + 1 == 5)", "`x` is tested before"},
      {R"(exists (x: Long). T::"a"::request{ input.n: x } since within 1h T::"b"::request{})", "`x` is tested before"},
      {R"(exists (x: Long). count_within(1h, T::"a"::request{ input.n: x }) > 1 && x == 1)", "`x` is tested before"},
      {R"(0 < count for (x: Long), (y: Long). where T::"a"::request{ input.n: x })", "nothing gives `y` a value"},
      {R"(exists (x: Long). x == 1 && 0 < sum x for (t: Timepoint). where tp(t))", "declared after `for`"},
  });
}

TEST(TemporalLoad, RefusesWhatCanNeverHold) {
  expect_refused({
      {R"(T::"a"::response{})", "put `formerly"},
      {R"(formerly within 1h (T::"a"::request{} && T::"b"::request{}))", "only one event"},
      {R"(formerly within 1h T::"a"::request{ input.n: 1 }{ input.n: 2 })", "not both 1 and 2"},
      {R"(formerly within 1h T::"a"::request{ input.s: "" })", "it is never empty"},
      {R"(formerly within 1h T::"a"::request{} && !formerly within 1h T::"a"::request{})", "its negation"},
      {R"(count_within(1h, T::"a"::request{}) < 0)", "no number"},
      {R"(bind(n, count_within(1h, T::"a"::request{}), n > 5 && n <= 5))", "no number"},
      {R"(1 < count for (t: Timepoint). where T::"a"::request{} && tp(t))", "at most 1 without"},
      {R"(formerly within 1h context.input.n > 1)", "does not depend on any event"},
      {R"(T::"a"::request{} && context.input.n > 1)", "does not depend on any event"},
  });
}

TEST(TemporalLoad, TheCurrentEventIsOfAnActionThatTheRuleNames) {
  Schema schema = small_schema();
  schema.action_type = "Action";
  const auto load = [&](std::string_view action) {
    const std::string source =
        strf(R"(forbid (principal, action == Action::"a", resource) when temporal {{ {}::request{{}} }};)", action);
    return error_of(Monitor::make(must(parse("r.dw", source)), schema));
  };
  EXPECT_EQ(load(R"(Action::"a")"), "(no error)");
  EXPECT_TRUE(load(R"(Action::"b")").contains("this rule decides no such one"));
}

TEST(TemporalLoad, KnowsWhatTheSandboxsEventsCanBe) {
  for (const auto& [event, words] : {
           std::pair{R"("fs:read"::request{ input.label: "secret" })", "(loads)"},
           {R"("fs:read"::request{ input.label: "secrt" })", "did you mean `secret`?"},
           {R"("process:exec"::response{})", "denied: false"},
           {R"("workspace:restore"::response{})", "denied: false"},
           {R"("workspace:save"::error{})", "denied: false"},
           {R"("http:reqest"::request{})", "http:request"},
           {R"("http:request"::request{ input.method: "post" })", "capitals"},
           {R"("http:request"::response{ output.status: 20 })", "from 100 to 999"},
       }) {
    const Program program = must(parse("r.dw", rule_with(strf("formerly within 1h Sandbox::Action::{}", event))));
    const auto monitor = Monitor::make(program, sandbox_schema({"secret"}));
    EXPECT_TRUE((monitor ? "(loads)" : monitor.error().remedy).contains(words)) << event << error_of(monitor);
  }
}

TEST(TemporalLoad, RefusesBadCalls) {
  expect_refused(
      {
          {R"(once(1h))", "takes 2 arguments, not 1"},
          {R"(once(within 1h, T::"a"::request{}))", "is a window"},
          {R"(once(1h, T::"a"::request{})", "no closing"},
          {R"(once(1h, T::"a"::request{}) > 1)", "found a condition"},
          {R"(count_within(1h, T::"a"::request{}))", "found a value"},
          {R"(sum_within(5, 1h, T::"a"::request{}) > 1)", "the name of a variable"},
          {R"(small(context.input.n))", "is a Cedar macro"},
          {R"(T::"a"::request{ input.n: ?n })", "outside a macro"},
          {R"(exists ($t: Timepoint). tp($t))", "outside a macro"},
      },
      "def temporal once(?w, ?s) { formerly within ?w ?s }; def cedar small(?n) { ?n < 5 };");
}

TEST(TemporalLoad, RefusesBadDefinitions) {
  for (const auto& [source, words] : {
           std::pair{"def temporal since() { tp($t) };", "reserved"},
           {"def temporal f(?what) { ?wht };", "did you mean `?what`?"},
           {"def temporal f(?s) { f(?s) };", "cannot call another"},
           {"def temporal f(?s) { ?s) && (?s };", "do not match"},
       }) {
    EXPECT_TRUE(refusal_of(source).starts_with("r.dw:1: ") && refusal_of(source).contains(words)) << refusal_of(source);
  }
}

TEST(TemporalLoad, BoundsExpansion) {
  std::string block = R"(T::"a"::request{})";
  for (int i = 0; i < 60; ++i) block = strf("twice({})", block);
  EXPECT_TRUE(refusal_of("def temporal twice(?s) { ?s && ?s };" + rule_with(block)).contains("at most 4096 tokens"));
}

TEST(TemporalLoad, EveryPrefixOfABlockLoadsOrIsRefused) {
  const std::string block =
      R"(exists (u: String). !T::"b"::error{ input.tags: ["a", context.input.s] } since within 1h )"
      R"(T::"a"::request{ input.s: u } && sum_within(a, 1m, T::"a"::request{ input.n: a }) * -2 > 1)";
  EXPECT_EQ(refusal_of(rule_with(block)), "(loads)");
  for (size_t length = 0; length < block.size(); ++length) {
    const std::string refusal = refusal_of(rule_with(block.substr(0, length)));
    EXPECT_TRUE(refusal == "(loads)" || refusal.starts_with("r.dw:")) << refusal;
  }
}

}  // namespace
}  // namespace sandboxctl::rules::temporal
