#include "audit/timeline.h"

#include <gmock/gmock.h>

#include "audit/testing.h"

namespace sandboxctl::audit {
namespace {

std::vector<std::string> told(const std::string& path, size_t look_ahead = size_t{1} << 20) {
  const Fd file = must(open_at(AT_FDCWD, path, O_RDONLY));
  Timeline timeline(file.get(), look_ahead);
  std::vector<std::string> lines;
  while (const auto moment = must(timeline.next())) {
    lines.push_back(describe(*moment, static_cast<uint64_t>(FakeClock().since_epoch().count())));
  }
  return lines;
}

TEST(Timeline, TellsTheFixture) {
  const std::string fixture = SANDBOXCTL_SOURCE_DIR "/src/audit/testdata/format-1";
  EXPECT_EQ(join(told(fixture + ".jsonl"), "\n") + "\n", join(lines_of(fixture + ".txt"), ""));
}

TEST(Timeline, JoinsEffectsThatComeOutOfOrder) {
  TestRun run;
  const SpanId slow = run.request("/slow");
  run.effect(run.request("/quick"), 204);
  run.effect(slow, 502);
  run.finish();

  const auto joined = told(run.path);
  ASSERT_EQ(joined.size(), 5);
  EXPECT_THAT(joined[2], testing::ContainsRegex("/slow.*-> 502"));
  EXPECT_THAT(joined[3], testing::ContainsRegex("/quick.*-> 204"));

  const auto apart = told(run.path, 1);
  ASSERT_EQ(apart.size(), 8);
  EXPECT_THAT(apart[5], testing::HasSubstr("of line 3  -> 502"));
}

TEST(Timeline, SaysWhoActedAndThatTheTierWasWeaker) {
  RunStart start = sample_start();
  start.warning = "it is emulated";
  TestRun run(start);
  must(run.broker.write(Event::kDecision, Severity::kInfo, run.broker.new_span(),
                        {{attr::kPrincipal, "mcp:notes"}, {attr::kMethod, "GET"}, {attr::kHost, "a.test"}}));
  const auto lines = told(run.path);
  EXPECT_THAT(lines.front(), testing::HasSubstr("WARNING: it is emulated"));
  EXPECT_THAT(lines.back(), testing::HasSubstr("mcp:notes: GET a.test"));
}

TEST(Timeline, ShowsEscapesAsText) {
  TestRun run;
  run.request("/\x1b[2J\r\n\xc2\x9b");
  EXPECT_THAT(told(run.path).back(), testing::HasSubstr(R"(/\x1b[2J\x0d\x0a\xc2\x9b)"));
  EXPECT_THAT(to_json(run.entries().back().attributes), testing::HasSubstr(R"("/\u001b[2J\u000d\u000a\u009b")"));
}

TEST(Timeline, GoesOnPastDamage) {
  const TestRun run;
  const auto lines = lines_of(run.path);
  const auto shown = told(run.folder.write(
      "damaged", lines[0] + std::string(3 * kMaxLineBytes, 'x') + "\n{}\n" + lines[1] + lines[1].substr(0, 50)));
  ASSERT_EQ(shown.size(), 4);
  EXPECT_THAT(shown[1], testing::HasSubstr("not an audit record"));
  EXPECT_THAT(shown[2], testing::HasSubstr("not an audit record"));
  EXPECT_THAT(shown[3], testing::ContainsRegex("^ +4 .*python with 1 argument"));
}

}  // namespace
}  // namespace sandboxctl::audit
