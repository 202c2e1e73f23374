#include "workspace/restore.h"

#include <rapidcheck.h>

#include "workspace/listing.h"
#include "workspace/manage.h"
#include "workspace/testing.h"
#include "workspace/writer.h"

namespace sandboxctl::workspace {
namespace {

TEST(Restore, WritesOnlyWhatDiffersAndRemovesTheRest) {
  Bench bench;
  // Where a stat cache cannot be trusted, everything is written.
  const uint64_t same = StatCache::trust_in(bench.files.fd()) == StatCache::Trust::kFirm ? 0 : 2;
  for (const char* name : {"a", "d/b", "d/c"}) bench.files.write(name, name);
  let_the_clock_tick();
  StatCache cache;
  bench.save({.workspace = {.cache = &cache}});
  must(cache.store(bench.home.fd(), "cache"));
  const Picture saved = picture_of(bench.files);

  bench.files.write("d/b", "d/x");
  bench.files.write("planted/hook", "");
  cache = StatCache::load(bench.home.fd(), "cache");
  const RestoreReport report = must(bench.restore_into(bench.files, {.cache = &cache}));
  EXPECT_EQ(report.written, 1 + same);
  EXPECT_EQ(report.removed, 1U);
  EXPECT_EQ(picture_of(bench.files), saved);

  flip_bit(bench.home.at("cache"), 30);  // Another boot.
  cache = StatCache::load(bench.home.fd(), "cache");
  EXPECT_EQ(must(bench.restore_into(bench.files, {.cache = &cache})).written, 3U);
}

TEST(Restore, AppliesTodaysSelectionAndLimit) {
  Bench bench;
  for (const char* name : {"src/a", "src/key.pem", "old/b"}) bench.files.write(name, "12345");
  bench.save();
  bench.files.write("in/put/mounted", "");
  bench.files.write("in/stray", "");
  const Strings before = bench.files.list();
  RestoreOptions options{.selection = {globs({"src"}), globs({"**/*.pem"}), globs({"in/put"})}, .max_bytes = 4};
  EXPECT_EQ(errnum_of(bench.restore_into(bench.files, options)), EFBIG);
  EXPECT_EQ(bench.files.list(), before);
  options.max_bytes = 5;
  EXPECT_EQ(must(bench.restore_into(bench.files, options)).withheld.names, (Strings{"old/b", "src/key.pem"}));
  EXPECT_EQ(bench.files.list(), (Strings{"in", "in/put", "in/put/mounted", "src", "src/a"}));
}

TEST(Restore, LeavesADecoyBehindALinkUnchanged) {
  Bench bench;
  for (const char* name : {"folder/file", "file", "hard", "pipe"}) bench.files.write(name, "saved");
  bench.save();
  const ScratchTree outside;
  outside.write("in/file", "decoy");
  const Picture decoy = picture_of(outside);
  for (const bool keep_others : {false, true}) {
    const ScratchTree kept;
    kept.link("folder", outside.at("in"));
    kept.link("file", outside.at("in/file"));
    kept.link("other", outside.at("in"));
    kept.fifo("pipe");
    std::filesystem::create_hard_link(outside.at("in/file"), kept.at("hard"));
    must(bench.restore_into(kept, {.keep_others = keep_others}));
    EXPECT_EQ(std::filesystem::remove(kept.at("other")), keep_others);
    EXPECT_EQ(picture_of(kept), picture_of(bench.files));
    EXPECT_EQ(picture_of(outside), decoy);
  }
}

TEST(Restore, AnyChangedByteOfAPackRecordOrStateIsRefusedByName) {
  Bench bench;
  bench.files.write("raw", "short");
  bench.files.write("d/compressed", std::string(500, 'z'));
  bench.save();
  const std::string pack = *bench.packs().begin();
  const std::string record = strf("{}/snapshots/{}", bench.workspace.path(), bench.head().id.str());
  const ScratchTree out;
  for (const std::string& file : {pack, record, bench.workspace.path() + "/state"}) {
    for (uint64_t offset = 0; offset < std::filesystem::file_size(file); ++offset) {
      flip_bit(file, offset, offset % 8);
      const auto result = bench.restore_into(out);
      ASSERT_EQ(errnum_of(result), EBADMSG) << file << " at " << offset;
      ASSERT_TRUE(fails_with(result, file.substr(file.rfind('/') + 1))) << offset;
      flip_bit(file, offset, offset % 8);
    }
  }
  EXPECT_EQ(out.list(), Strings());
  EXPECT_EQ(bench.restored(), picture_of(bench.files));
}

TEST(Restore, DamageNamesTheFileOffersTheLastGoodSnapshotAndIsMendedByASave) {
  Bench bench;
  bench.files.write("a", "first");
  bench.save();
  const Digest good = bench.head().id;
  std::set<std::string> earlier = bench.packs();
  bench.files.write("d/b", noise(1000));
  let_the_clock_tick();
  StatCache cache;
  bench.save({.workspace = {.cache = &cache}});
  for (const std::string& pack : bench.packs()) {
    if (!earlier.contains(pack)) flip_bit(pack, 10);
  }
  // Although the kept folder has that file already.
  const auto result = bench.restore_into(bench.files, {.cache = &cache});
  ASSERT_TRUE(fails_with(result, "d/b: its data in"));
  EXPECT_TRUE(offer_last_good(bench.workspace, result.error()).remedy.contains("rollback w " + short_id(good)));
  EXPECT_EQ(must(verify(bench.workspace, {}, {})).findings.size(), 1U);

  bench.save({.workspace = {.cache = &cache}});
  EXPECT_EQ(must(verify(bench.workspace, {}, {})).findings.size(), 0U);
}

TEST(Restore, FindsChunksInALargeIndex) {
  Bench bench;
  const Writer writer = must(Writer::open(bench.workspace));
  std::vector<Content> contents;
  contents.reserve(5000);
  for (int i = 0; i < 5000; ++i) contents.push_back(must(writer.add_bytes(std::to_string(i))));
  must(writer.finish());
  const Reader reader = must(Reader::open(bench.workspace));
  for (size_t i = 0; i < 5000; ++i) EXPECT_EQ(must(reader.read(contents[i], 10)), std::to_string(i));
  EXPECT_EQ(errnum_of(reader.read({1, {{0, 1, digest_of("x")}}}, 10)), EBADMSG);
}

TEST(Listing, RefusesNamesThatLeaveTheFolderOrRepeat) {
  const auto listing = [](const std::string& name) {
    std::string bytes = must(encode_listing(std::vector{Entry{std::string(name.size(), 'x')}}));
    return bytes.replace(1, name.size(), name);
  };
  EXPECT_EQ(must(decode_listing(listing("a") + listing("b"))).size(), 2U);
  for (const std::string& bytes : {listing(".."), listing("."), listing("a/b"), listing({"a\0", 2}),
                                   listing("a") + listing("a"), listing("b") + listing("a")}) {
    EXPECT_EQ(errnum_of(decode_listing(bytes)), EBADMSG);
  }
  EXPECT_FALSE(encode_listing(std::vector{Entry{"setuid", Kind::kFile, 04755}}));
}

TEST(Listing, WhateverDecodesIsSound) {
  const std::string sound =
      must(encode_listing(std::vector<Entry>{{"a", Kind::kFile, 0644, {1, 2}, {100, {{10, 20}, {50, 50}}}, "", 7},
                                             {"b", Kind::kSymlink, 0777, {}, {}, "t"},
                                             {"c"}}));
  EXPECT_TRUE(rc::check([&] {
    std::string bytes = sound;
    bytes[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, bytes.size()))] =
        *rc::gen::resize(100, rc::gen::arbitrary<char>());
    const auto entries = decode_listing(bytes);
    if (entries) RC_ASSERT(must(decode_listing(must(encode_listing(*entries)))) == *entries);
  }));
}

TEST(Reader, RefusesATreeThatIsTooDeep) {
  Bench bench;
  const Writer writer = must(Writer::open(bench.workspace));
  Entry folder{"d", Kind::kFolder, 0755};
  for (size_t depth = 0; depth < kMaxDepth + 2; ++depth) folder.content = must(writer.add_listing({folder}));
  must(writer.finish());
  EXPECT_TRUE(fails_with(restore(bench.workspace, folder, bench.files.fd(), {}), "folders deep"));
  EXPECT_EQ(bench.files.list(), Strings());
}

TEST(Reader, DiffReportsAChangeOfKindAsARemovalAndAnAddition) {
  Bench bench;
  bench.files.write("x/inner", "");
  bench.files.write("same/a", "");
  bench.save();
  const Entry before = bench.head().trees.workspace;
  std::filesystem::remove_all(bench.files.at("x"));
  bench.files.write("x", "");
  bench.save();
  Strings changes;
  must(must(Reader::open(bench.workspace)).diff(before, bench.head().trees.workspace, [&](const Change& change) {
    changes.push_back((change.after != nullptr ? "+" : "-") + change.path);
    return Result<>();
  }));
  EXPECT_EQ(changes, (Strings{"-x", "-x/inner", "+x"}));
}

}  // namespace
}  // namespace sandboxctl::workspace
