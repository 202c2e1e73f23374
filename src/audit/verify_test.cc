#include "audit/verify.h"

#include <gmock/gmock.h>

#include "audit/line.h"
#include "audit/testing.h"

namespace sandboxctl::audit {
namespace {

using Lines = std::vector<std::string>;

void replace_in(std::string& line, std::string_view from, std::string_view to) {
  line.replace(line.find(from), from.size(), to);
}

/// Makes every sequence number and hash right again, as anyone can without the key.
Lines rechain(Lines lines) {
  Position position;
  for (std::string& line : lines) {
    std::string stated;
    std::string wanted;
    append_attribute(stated, {attr::kSequence, parse_tail(line).value().position.sequence});
    append_attribute(wanted, {attr::kSequence, ++position.sequence});
    replace_in(line, stated, wanted);
    line.resize(parse_tail(line).value().hashed.size());
    position.hash = chain_hash(Sha256().add(line), position.hash);
    append_closing(line, position.hash);
  }
  return lines;
}

std::string summary_of(const Verdict& verdict) { return strf("{} {}", to_string(verdict.finding), verdict.line); }

/// 1 start, 2 exec, 3 /a, 4 its effect, 5 /b, 6 a checkpoint of 4, 7 /c, 8 the command's effect, 9 end.
class Verify : public testing::Test {
 protected:
  Verify() {
    run_.effect(run_.request("/a"), 200);
    const Checkpoint checkpoint = run_.signed_position();
    run_.request("/b");
    must(run_.broker.write_checkpoint(checkpoint));
    run_.request("/c");
    run_.finish();
    lines_ = lines_of(run_.path);
  }

  std::string check(const Lines& lines) {
    std::filesystem::remove(run_.path);  // Truncating would make ext4 flush the file.
    std::ofstream(run_.path, std::ios::binary) << join(lines, "");
    return summary_of(run_.verdict());
  }
  void lose_receipt() { std::filesystem::remove(std::filesystem::path(run_.path).replace_extension("end")); }

  TestRun run_;
  Lines lines_;
};

TEST_F(Verify, AcceptsTheLogAsWritten) {
  EXPECT_EQ(rechain(lines_), lines_);
  lose_receipt();
  EXPECT_EQ(check(lines_), "clean 0");
  EXPECT_EQ(run_.verdict().signed_records, 9);
}

TEST_F(Verify, NamesTheLineOfAnyChangedByte) {
  for (const size_t index : {4U, 8U}) {
    for (size_t at = 0; at < lines_[index].size(); ++at) {
      Lines changed = lines_;
      changed[index][at] ^= 1;
      ASSERT_THAT(check(changed), testing::EndsWith(strf(" {}", index + 1))) << at;
    }
  }
  replace_in(lines_[2], "/a", "/x");
  EXPECT_EQ(check(lines_), "edited 3");
}

TEST_F(Verify, FindsEachRemovedRecord) {
  for (ptrdiff_t i = 0; i < 9; ++i) {
    Lines changed = lines_;
    changed.erase(changed.begin() + i);
    EXPECT_EQ(check(changed), strf("{} {}", i < 8 ? "removed" : "cut_off", i + 1));
  }
}

TEST_F(Verify, FindsEachSwap) {
  for (size_t i = 0; i < 8; ++i) {
    Lines changed = lines_;
    std::swap(changed[i], changed[8]);
    EXPECT_EQ(check(changed), strf("reordered {}", i + 1));
  }
}

TEST_F(Verify, FindsInsertedAndAppendedLines) {
  const auto with = [&](ptrdiff_t index, const std::string& line) {
    Lines changed = lines_;
    changed.insert(changed.begin() + index, line);
    return check(changed);
  };
  EXPECT_EQ(with(3, lines_[2]), "inserted 4");
  EXPECT_EQ(with(1, lines_of(TestRun().path)[1]), "inserted 2");
  EXPECT_EQ(with(3, "\n"), "edited 4");
  EXPECT_EQ(with(9, lines_[2]), "appended 10");
  EXPECT_EQ(with(9, "x"), "appended 10");
  lines_.push_back(lines_[2]);
  EXPECT_EQ(check(rechain(lines_)), "appended 10");
}

TEST_F(Verify, SignaturesExposeANewChain) {
  const auto after = [&](size_t index, std::string_view from, std::string_view to) {
    Lines changed = lines_;
    replace_in(changed[index], from, to);
    return check(rechain(changed));
  };
  EXPECT_EQ(after(2, "/a", "/x"), "rechained 6");
  EXPECT_EQ(after(4, "/b", "/x"), "rechained 9");
  EXPECT_EQ(after(8, "completed", "failed"), "rechained 9");
  EXPECT_EQ(after(8, "\"18000", "\"17000"), "rechained 9");
  lines_.erase(lines_.begin() + 5);
  EXPECT_EQ(check(rechain(lines_)), "rechained 8");
}

TEST_F(Verify, ReceiptTellsACutLogFromACrash) {
  EXPECT_EQ(check({}), "cut_off 1");
  lines_.resize(7);
  lines_.back().resize(100);
  EXPECT_EQ(check(lines_), "cut_off 7");
  EXPECT_EQ(summary_of(run_.verdict(run_.path)), "cut_off 7");

  lose_receipt();
  EXPECT_EQ(check(lines_), "unfinished 0");
  EXPECT_EQ(run_.verdict().records, 6);
  EXPECT_EQ(run_.verdict().signed_records, 4);
}

TEST_F(Verify, FindsAnotherKeyAndAnotherRun) {
  TestRun elsewhere;
  elsewhere.finish();
  EXPECT_EQ(summary_of(run_.verdict(elsewhere.path)), "other_key 4");

  const auto later = must(RunLog::begin(run_.state, sample_start(), run_.clock));
  std::filesystem::copy_file(run_.path, later->path(), std::filesystem::copy_options::overwrite_existing);
  EXPECT_EQ(summary_of(run_.verdict()), "other_run 1");
}

TEST_F(Verify, RefusesWhatIsNotALog) {
  EXPECT_EQ(check({"hello"}), "edited 1");
  EXPECT_EQ(check({std::string(100'000, '[') + "\n"}), "edited 1");
  EXPECT_EQ(check({lines_[0], std::string(4 * kMaxLineBytes, 'x')}), "edited 2");
  replace_in(lines_[0], "\n", "\r\n");
  EXPECT_EQ(check(lines_), "edited 1");
  EXPECT_THAT(run_.verdict().message, testing::HasSubstr("line endings"));

  replace_in(lines_[0], R"("version":"1")", R"("version":"2")");
  EXPECT_THROW(check(lines_), std::runtime_error);
}

TEST(VerifyLive, TellsARunningRunFromADeadOne) {
  TestRun run;
  run.request("/a");
  EXPECT_EQ(run.verdict().finding, Finding::kRunning);
  run.log.reset();
  EXPECT_EQ(run.verdict().finding, Finding::kUnfinished);

  TestRun broken;
  broken.finish({.status = 125, .error = "the broker was killed", .crashed = true});
  EXPECT_EQ(broken.verdict().finding, Finding::kCrashed);
}

// The broker can have any position signed as a checkpoint, among them that of an end which it made up.
TEST(VerifyLive, CheckpointSignatureIsNoEnd) {
  TestRun run;
  const Handover handover = run.log->handover();
  std::string line = line_prefix(handover.identity);
  append_header(line, {}, Event::kEnd, Severity::kInfo, SpanId::kNone);
  append_attribute(line, {attr::kSequence, 3});
  const Position position{3, chain_hash(Sha256().add(line), handover.position.hash)};

  const auto ended_with = [&](const std::string& signature) {
    std::string end = line;
    append_attribute(end, {attr::kSignature, signature});
    append_closing(end, chain_hash(Sha256().add(end), handover.position.hash));
    return summary_of(run.verdict(run.folder.write("forged", join(lines_of(run.path), "") + end)));
  };
  EXPECT_EQ(ended_with(must(run.log->sign(position)).signature), "rechained 3");
  const RunKeys keys = must(load_run_keys(run.state, handover.identity.run));
  EXPECT_EQ(ended_with(keys.signer->sign(Claim::kEnd, handover.identity.run, position)), "clean 0");
}

TEST(VerifyLive, TakesTheLatestCheckpointThatTheWriterKeeps) {
  TestRun run;
  const Checkpoint too_late = run.signed_position();
  const SpanId span = run.request("/a");
  const Checkpoint just_in_time = run.signed_position();
  for (uint64_t i = 1; i < kMaxCheckpointLag; ++i) run.broker.queue(Event::kEffect, Severity::kInfo, span, {});
  must(run.broker.write_checkpoint(too_late));
  must(run.broker.write_checkpoint(just_in_time));
  const Verdict verdict = run.verdict();
  EXPECT_EQ(verdict.finding, Finding::kRunning);
  EXPECT_EQ(verdict.records, kMaxCheckpointLag + 3);
  EXPECT_EQ(verdict.signed_records, 3);
}

// Never make these files again: they stand for the logs that users already have.
TEST(Format, Version1StillVerifies) {
  const ScratchFolder folder;
  const StateDirectory state = state_in(folder);
  const std::string fixture = SANDBOXCTL_SOURCE_DIR "/src/audit/testdata/format-1";
  const Verdict verdict =
      must(verify(must(find_log(state, fixture + ".jsonl")), must(read_public_key(fixture + ".pub")), state));
  EXPECT_EQ(verdict.finding, Finding::kClean) << verdict.message;
  EXPECT_EQ(verdict.signed_records, 12);
}

}  // namespace
}  // namespace sandboxctl::audit
