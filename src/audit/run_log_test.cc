#include "audit/run_log.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <thread>

#include "audit/testing.h"

namespace sandboxctl::audit {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(RunLog, RecordsTheStartTheCommandAndTheEnd) {
  RunStart start = sample_start();
  start.waived = {"execution", "persistence"};
  start.command = {"curl", "--user", "me:hunter2"};
  TestRun run(start);
  run.finish({.command = ExitStatus{.signal = 9}, .status = 137, .limits = {"memory_mb"}});

  const auto entries = run.entries();
  ASSERT_EQ(entries.size(), 4);
  EXPECT_EQ(join(entries[0].attributes.list(attr::kUnenforced), ","), "execution,persistence");
  EXPECT_EQ(entries[1].attributes.text(attr::kProgram), "curl");
  EXPECT_EQ(entries[1].attributes.number(attr::kArgumentCount), 3);
  EXPECT_EQ(entries[2].span, entries[1].span);
  EXPECT_EQ(entries[2].attributes.number(attr::kSignal), 9);
  EXPECT_EQ(entries[3].attributes.number(attr::kExitStatus), 137);
  EXPECT_EQ(join(entries[3].attributes.list(attr::kLimitsHit), ","), "memory_mb");
  EXPECT_THAT(join(lines_of(run.path), ""), Not(HasSubstr("hunter2")));
  EXPECT_EQ(run.verdict().finding, Finding::kClean);
}

TEST(RunLog, TakesTheChainBackFromABrokerKilledAtAnyByte) {
  for (const off_t lost : {1, 2, 40, 150, 600}) {
    TestRun run;
    run.request("/a");
    run.request("/b");
    ASSERT_EQ(ftruncate(run.log->fd(), must(stat_of(run.log->fd())).st_size - lost), 0);
    const auto half = std::ssize(lines_of(run.path).back());
    run.finish();
    EXPECT_EQ(run.entries().back().attributes.number(attr::kDroppedBytes), half);
    EXPECT_EQ(run.verdict().finding, Finding::kCrashed);
    EXPECT_EQ(run.verdict().signed_records, 5);
  }
}

TEST(RunLog, TakesTheChainBackFromALongLog) {
  TestRun run;
  for (int i = 0; i < 100; ++i) run.request(std::string(kMaxValueBytes, '\1'));
  run.finish();
  EXPECT_EQ(run.verdict().finding, Finding::kClean);
}

TEST(RunLog, DoesNotSignALogThatAnotherHasChanged) {
  TestRun scribbled;
  must(write_all(scribbled.log->fd(), "not a record\n"));
  EXPECT_THAT(error_of(scribbled.log->finish({})), HasSubstr("left unsigned"));

  TestRun rewritten;
  rewritten.request("/a");
  must(write_all(must(open_at(AT_FDCWD, rewritten.path, O_WRONLY)).get(), "["));
  EXPECT_THAT(error_of(rewritten.log->finish({})), HasSubstr("left unsigned"));
}

TEST(RunLog, CheckpointsOnlyMoveForward) {
  TestRun run;
  EXPECT_FALSE(run.log->sign({}));
  EXPECT_TRUE(run.log->sign({.sequence = 5}));
  EXPECT_FALSE(run.log->sign({.sequence = 5}));
}

// Test 2 of RFC 8032, section 7.1, has this pair. The text is what `openssl pkey -pubout` prints for it.
TEST(Keys, APublicKeyIsWrittenAndReadAsOpenSslDoes) {
  const Signer signer(Secret(*from_hex("4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb")));
  const std::string body = "MCowBQYDK2VwAyEAPUAXw+hDiVqStwqnTRt+vJyYLM8uxJaMwM1V8Sr0Zgw=";
  const auto armoured = [](const std::string& text) {
    return "-----BEGIN PUBLIC KEY-----\n" + text + "\n-----END PUBLIC KEY-----\n";
  };
  EXPECT_EQ(signer.public_key().hex(), "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c");
  EXPECT_EQ(signer.public_key().pem(), armoured(body));
  EXPECT_EQ(must(PublicKey::from_pem("a comment\r\n" + armoured(body + "\r"))).hex(), signer.public_key().hex());
  // Cut short, an X25519 key, and with no end.
  for (const std::string& pem : {armoured(body.substr(0, 56)), armoured("MCowBQYDK2Vu" + body.substr(12)),
                                 armoured(body).substr(0, 88), std::string()}) {
    EXPECT_THAT(error_of(PublicKey::from_pem(pem)), HasSubstr("not an Ed25519 public key"));
  }
}

TEST(Keys, RacingRunsShareOnePrivatePair) {
  const ScratchFolder folder;
  const StateDirectory state = state_in(folder);
  const RunId id = RunId::random();
  std::vector<std::string> seen(8);
  {
    std::vector<std::jthread> runs;
    runs.reserve(seen.size());
    for (std::string& slot : seen) {
      runs.emplace_back([&] {
        const RunKeys keys = must(load_run_keys(state, id));
        slot = keys.signer->public_key().hex() + to_hex(keys.request_key.reveal());
      });
    }
  }
  EXPECT_THAT(seen, testing::Each(seen[0]));
  for (const char* name : {"/keys/audit-signing.key", "/keys/audit-request.key"}) {
    EXPECT_EQ(must(stat_of(must(open_at(AT_FDCWD, state.path() + name, O_PATH)).get())).st_mode & 0777, 0600);
  }
  EXPECT_EQ(must(read_public_key(state.path() + "/keys/audit-signing.pub")).hex(), seen[0].substr(0, 64));
}

TEST(Keys, DamagedKeyStopsTheRunAndADeletedOneIsReplaced) {
  TestRun run;
  run.finish();
  const std::string old_key = must(own_public_key(run.state)).hex();
  const std::string seed = run.folder.write("state/keys/audit-signing.key", "short");
  EXPECT_THAT(error_of(RunLog::begin(run.state, sample_start(), run.clock)), HasSubstr("is damaged"));

  std::filesystem::remove(seed);
  must(RunLog::begin(run.state, sample_start(), run.clock));
  const std::string published = must(read_public_key(run.state.path() + "/keys/audit-signing.pub")).hex();
  EXPECT_NE(published, old_key);
  EXPECT_EQ(published, must(own_public_key(run.state)).hex());
}

TEST(Store, ChosenPathIsNeverAnExistingFileOrLink) {
  const TestRun run;
  const std::string precious = run.folder.write("precious", "keep");
  const std::string base = run.folder.path();
  std::filesystem::create_symlink(precious, base + "/link");
  std::filesystem::create_symlink(base + "/absent", base + "/dangling");
  for (const std::string& path : {precious, base + "/link", base + "/dangling"}) {
    RunStart start = sample_start();
    start.path = path;
    EXPECT_THAT(error_of(RunLog::begin(run.state, start, run.clock)), HasSubstr("already exists"));
  }
  EXPECT_EQ(lines_of(precious).at(0), "keep");
  EXPECT_FALSE(std::filesystem::exists(base + "/absent"));
  EXPECT_EQ(must(find_log(run.state, "last")).path, run.path);
}

TEST(Store, FindsALogByIdPrefixLastOrPath) {
  const ScratchFolder folder;
  const StateDirectory state = state_in(folder);
  EXPECT_THAT(error_of(find_log(state, "last")), HasSubstr("no run is on record"));

  const auto id = [](const char* start) { return must(RunId::parse(start + std::string(28, '0'))); };
  const std::string kept = must(create_log(state, id("ab12"), std::nullopt)).path;
  const std::string chosen = must(create_log(state, id("ab34"), folder.path() + "/mine")).path;
  EXPECT_EQ(must(find_log(state, id("ab12").str())).path, kept);
  EXPECT_EQ(must(find_log(state, "AB1")).path, kept);
  EXPECT_EQ(must(find_log(state, "ab3")).path, chosen);
  EXPECT_EQ(must(find_log(state, "last")).path, chosen);
  EXPECT_EQ(must(find_log(state, chosen)).run, std::nullopt);
  EXPECT_THAT(error_of(find_log(state, "ab")), HasSubstr("more than one run"));
  EXPECT_THAT(error_of(find_log(state, "cd")), HasSubstr("no run or file"));
  EXPECT_THAT(error_of(find_log(state, "")), HasSubstr("no run or file"));

  std::filesystem::remove(chosen);
  EXPECT_THAT(error_of(find_log(state, "last")), HasSubstr("is gone"));
  ASSERT_EQ(mkfifo(chosen.c_str(), 0600), 0);
  EXPECT_THAT(error_of(find_log(state, "last")), HasSubstr("not a regular file"));
}

}  // namespace
}  // namespace sandboxctl::audit
