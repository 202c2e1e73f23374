#include "workspace/save.h"

#include <rapidcheck.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "workspace/testing.h"

namespace sandboxctl::workspace {
namespace {

namespace fs = std::filesystem;

TEST(Save, KeepsModesTimesLinksEmptyFoldersAndAnyName) {
  Bench bench;
  const ScratchTree& files = bench.files;
  files.write("src/a.py", "print(1)\n");
  files.write("empty", "");
  files.write("\xff\n\x1b[2J *?\\", "odd");
  files.write(std::string(255, 'n'), "long");
  files.write("large", noise(5'000'000));
  files.folder("none/at/all");
  files.link("dangling", "/no/such/\xfe");
  fs::create_hard_link(files.at("src/a.py"), files.at("twin"));
  chmod(files.at("src/a.py").c_str(), 0751);
  chmod(files.at("none").c_str(), 01770);
  const std::array<timespec, 2> times{{{-5, 7}, {-5, 999'999'999}}};
  utimensat(files.fd(), "dangling", times.data(), AT_SYMLINK_NOFOLLOW);
  utimensat(files.fd(), "src", times.data(), 0);

  EXPECT_EQ(bench.save().added.count, 8U);
  EXPECT_EQ(bench.restored(), picture_of(files));
  EXPECT_EQ(bench.head().trees.files, 7U);
  EXPECT_EQ(bench.head().trees.bytes, 5'000'016U);
}

/// One change of a small tree, in which names meet again as other kinds. Some cannot be made, which is fine.
void change_at_random(const ScratchTree& tree) {
  const auto any_path = [&] {
    std::string path = tree.path();
    for (int depth = *rc::gen::inRange(0, 3); depth >= 0; --depth) path += *rc::gen::element("/a", "/b", "/c\xff");
    return path;
  };
  const std::string path = any_path();
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
  switch (*rc::gen::resize(100, rc::gen::inRange(0, 8))) {
    case 0: fs::remove_all(path, ignored); break;
    case 1: fs::create_directory(path, ignored); break;
    case 2: fs::create_symlink("/no/such/place", path, ignored); break;
    case 3: fs::rename(any_path(), path, ignored); break;
    case 4:
      if (const std::string other = any_path(); fs::is_regular_file(other, ignored))
        fs::create_hard_link(other, path, ignored);
      break;
    case 5: chmod(path.c_str(), *rc::gen::element(0700U, 0755U)); break;
    default: std::ofstream(path) << *rc::gen::element("", "one", "two");
  }
}

TEST(Save, AnyFolderIsReconciledToAnySnapshotOfIt) {
  Bench bench;
  StatCache cache;
  std::vector<std::pair<Entry, Picture>> saved;
  EXPECT_TRUE(rc::check([&] {
    for (int i = 0; i < 6; ++i) change_at_random(bench.files);
    if (*rc::gen::arbitrary<bool>()) let_the_clock_tick();
    const Snapshot previous{.trees = {saved.empty() ? Entry() : saved.back().first}};
    const Saved now = must(save(bench.workspace, &previous, {.workspace = {bench.files.fd(), {}, &cache}}));
    saved.emplace_back(now.trees.workspace, picture_of(bench.files));
    for (int i = 0; i < 2; ++i) change_at_random(bench.files);
    const auto& [root, picture] =
        saved[saved.size() - 1 - *rc::gen::inRange<size_t>(0, std::min<size_t>(saved.size(), 3))];
    must(restore(bench.workspace, root, bench.files.fd(), {.cache = &cache}));
    RC_ASSERT(picture_of(bench.files) == picture);
  }));
}

TEST(Save, CountsWhatChangedAndNotAFoldersTime) {
  Bench bench;
  for (const char* name : {"d/same", "d/edited", "gone/a", "gone/b"}) bench.files.write(name, name);
  bench.save();
  fs::remove(bench.files.write("d/brief", ""));
  EXPECT_FALSE(bench.save().changed());
  EXPECT_EQ(bench.save().stored_bytes, 0U);

  bench.files.write("d/edited", "other");
  bench.files.write("new", "");
  fs::remove_all(bench.files.at("gone"));
  const SaveReport report = bench.save();
  EXPECT_EQ(report.added.names, Strings{"new"});
  EXPECT_EQ(report.modified.names, Strings{"d/edited"});
  EXPECT_EQ(report.removed.names, (Strings{"gone/a", "gone/b"}));
}

TEST(Save, SharesWhatIsUnchangedWithinALargeFile) {
  Bench bench;
  std::string data = noise(12'000'000);
  bench.files.write("a", data);
  bench.files.write("copy", data);
  EXPECT_LT(bench.save().stored_bytes, 12'100'000U);
  bench.files.write("a", data.insert(3'000'000, "inserted"));
  EXPECT_LT(bench.save().stored_bytes, 1'000'000U);
  EXPECT_EQ(bench.restored(), picture_of(bench.files));
}

TEST(Save, HolesCostNothingAndStayHoles) {
  Bench bench;
  constexpr off_t kTebibyte = off_t{1} << 40;
  const Fd file = must(open_at(bench.files.fd(), "sparse", O_WRONLY | O_CREAT, 0644));
  ASSERT_EQ(pwrite(file.get(), "middle", 6, kTebibyte / 2), 6);
  ASSERT_EQ(ftruncate(file.get(), kTebibyte), 0);
  fs::resize_file(bench.files.write("vast", ""), kMaxFileSize + 1);
  const SaveReport report = bench.save();
  EXPECT_LT(report.stored_bytes, 10'000U);
  EXPECT_EQ(report.over_limit.names, Strings{"vast"});

  const ScratchTree out;
  must(bench.restore_into(out, {.max_bytes = 1 << 22}));
  EXPECT_EQ(out.status("sparse").st_size, kTebibyte);
  EXPECT_LT(out.status("sparse").st_blocks, 10'000);
  std::string middle(6, '\0');
  ASSERT_EQ(pread(out.open("sparse").get(), middle.data(), 6, kTebibyte / 2), 6);
  EXPECT_EQ(middle, "middle");
}

TEST(Save, DropsAndListsSetuidBitsSpecialFilesAndWhatIsTooDeep) {
  Bench bench;
  chmod(bench.files.write("tool", "x").c_str(), 06755);
  chmod(bench.files.folder("shared").c_str(), 02755);
  bench.files.fifo("pipe");
  Fd folder = bench.files.open(".");
  const std::string name(40, 'd');  // The path is longer than PATH_MAX.
  for (size_t depth = 0; depth < kMaxDepth + 5; ++depth) {
    must(open_at(folder.get(), "f", O_WRONLY | O_CREAT, 0644));
    folder = must(make_folders_beneath(folder.get(), name));
  }
  const SaveReport report = bench.save();
  EXPECT_EQ(report.setuid.names, (Strings{"shared", "tool"}));
  EXPECT_EQ(report.special.names, Strings{"pipe"});
  EXPECT_EQ(report.over_limit.count, 1U);

  EXPECT_EQ(must(bench.restore_into(bench.files)).files, kMaxDepth + 2);
  EXPECT_EQ(bench.files.status("tool").st_mode, S_IFREG | 0755U);
  EXPECT_NE(access(bench.files.at("pipe").c_str(), F_OK), 0);
  must(remove_tree(bench.files.fd(), name));
}

TEST(Save, TakesKeepLessDiscardAndCountsTheRest) {
  Bench bench;
  for (const char* name : {"src/a", "src/.env", "lib/x/b.py", "lib/y/c.txt", "notes", "input/old"}) {
    bench.files.write(name, "12345");
  }
  bench.save();
  bench.files.write("input/mounted", "");
  const ScratchTree home;
  home.write(".agent/log", "kept");
  home.write(".bash_history", "");
  const SaveReport report = bench.save(
      {.workspace = {.selection = {globs({"src", "**/*.py", "input"}), globs({"**/.env"}), globs({"input"})}},
       .home = {home.fd(), {globs({".agent"})}}});
  EXPECT_EQ(report.left_out.names, (Strings{"lib/y/c.txt", "notes"}));
  EXPECT_EQ(report.left_out.bytes, 10U);
  EXPECT_EQ(report.discarded.names, Strings{"src/.env"});
  EXPECT_EQ(report.added.names, Strings{"~/.agent/log"});
  const ScratchTree out;
  must(bench.restore_into(out));
  EXPECT_EQ(out.list(), (Strings{"input", "input/old", "lib", "lib/x", "lib/x/b.py", "src", "src/a"}));

  bench.save();  // With no HOME, its tree is carried over.
  must(restore(bench.workspace, bench.head().trees.home, out.fd(), {}));
  EXPECT_EQ(out.list(), (Strings{".agent", ".agent/log"}));
}

TEST(Save, OpensWhatAModeClosesOnlyOnceTheSandboxHasEnded) {
  as_ordinary_user([] {
    Bench bench;
    bench.files.write("shut/inner/file", "old");
    bench.save();
    bench.files.write("shut/inner/file", "new");
    fs::create_hard_link(bench.files.at("shut/inner/file"), bench.files.at("twin"));
    for (const char* name : {"shut/inner/file", "shut/inner", "shut"}) chmod(bench.files.at(name).c_str(), 0);
    EXPECT_EQ(bench.save({.live = true}).unreadable.names, (Strings{"shut", "twin"}));
    EXPECT_EQ(bench.restored().size(), 3U);

    chmod(bench.files.path().c_str(), 0);
    EXPECT_EQ(bench.save().unreadable.count, 0U);
    must(bench.restore_into(bench.files));
    const ScratchTree out;
    must(bench.restore_into(out));
    for (const char* name : {"shut", "shut/inner", "shut/inner/file"}) {
      EXPECT_EQ(out.status(name).st_mode & 0777, 0U);
      chmod(out.at(name).c_str(), 0700);
    }
    EXPECT_EQ(out.read("twin"), "new");
    must(remove_tree(bench.files.fd(), "shut"));
  });
}

TEST(Save, ReadsNoDecoyWhileNamesChangeUnderIt) {
  Bench bench;
  const ScratchTree outside;
  outside.write("file", "decoy");
  bench.files.write("steady", "kept");
  bench.files.write("a/file", "ours");
  bench.files.write("b", "ours");
  bench.files.link("c", outside.path());
  bench.files.link("d", outside.at("file"));
  bench.files.fifo("e");
  const std::jthread shuffler([&](const std::stop_token& stop) {
    std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, to be repeatable.
    while (!stop.stop_requested()) {
      const auto name = [&] { return std::string(1, static_cast<char>('a' + random() % 5)); };
      EXPECT_EQ(renameat2(bench.files.fd(), name().c_str(), bench.files.fd(), name().c_str(), RENAME_EXCHANGE), 0);
    }
  });
  for (int round = 0; round < 100; ++round) {
    const Saved saved = must(save(bench.workspace, nullptr, {.workspace = {bench.files.fd()}, .live = true}));
    const Reader reader = must(Reader::open(bench.workspace));
    ASSERT_TRUE(must(reader.find(saved.trees.workspace, "steady")));
    must(reader.walk(saved.trees.workspace, [&](const std::string& path, const Entry& entry) -> Result<bool> {
      EXPECT_NE(TRY(reader.read(entry.content, 1000)), "decoy") << path;
      return true;
    }));
  }
}

TEST(Save, SeesAChangeThatKeepsTheSizeAndTheTime) {
  Bench bench;
  StatCache cache;
  const std::string path = bench.files.write("a", "0");
  const auto time = fs::last_write_time(path);
  for (int round = 1; round < 10; ++round) {
    if (round % 2 == 0) let_the_clock_tick();
    bench.save({.workspace = {.cache = &cache}});
    fs::last_write_time(bench.files.write("a", std::to_string(round)), time);
    EXPECT_EQ(bench.save({.workspace = {.cache = &cache}}).modified.count, 1U);
  }
}

TEST(Save, SeesAWriteThroughAMappingThatACheckpointCameBetween) {
  Bench bench;
  StatCache cache;
  const Fd file = must(open_at(AT_FDCWD, bench.files.write("db", "0"), O_RDWR));
  auto* mapped = static_cast<char*>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  *mapped = '1';
  let_the_clock_tick();
  bench.save({.workspace = {.cache = &cache}, .live = true});
  *mapped = '2';
  munmap(mapped, 1);
  bench.save({.workspace = {.cache = &cache}});
  EXPECT_EQ(bench.restored(), picture_of(bench.files));
}

TEST(Save, NeedsNoSecondThread) {
  as_ordinary_user([] {
    Bench bench;
    for (int i = 0; i < 200; ++i) bench.files.write(std::to_string(i), std::to_string(i));
    rlimit limit{};
    getrlimit(RLIMIT_NPROC, &limit);
    limit.rlim_cur = 0;
    ASSERT_EQ(setrlimit(RLIMIT_NPROC, &limit), 0);
    bench.save();
    EXPECT_EQ(bench.restored(), picture_of(bench.files));
  });
}

TEST(Save, CanBeCancelledAndLeavesNothing) {
  Bench bench;
  for (uint64_t i = 0; i < 200; ++i) bench.files.write(std::to_string(i), noise(20'000, i));
  std::atomic<int> asked = 0;
  EXPECT_EQ(errnum_of(bench.try_save({.cancelled = [&] { return ++asked > 300; }})), ECANCELED);
  EXPECT_TRUE(bench.packs().empty());
}

TEST(Save, AFailedWriteAnywhereLeavesTheOldHead) {
  Bench bench;
  bench.files.write("a", "old");
  bench.save();
  const Picture old = picture_of(bench.files);
  // The pack is the largest file written with one, and the state with the other.
  for (const size_t size : {1'500'000U, 1U}) {
    bench.files.write("a", noise(size));
    for (const rlim_t limit : {size / 2, size, size + 300}) {
      in_child([&] {
        std::ignore = std::signal(SIGXFSZ, SIG_IGN);
        const rlimit both{limit, RLIM_INFINITY};
        setrlimit(RLIMIT_FSIZE, &both);
        EXPECT_EQ(errnum_of(bench.try_save()), EFBIG);
      });
      EXPECT_EQ(bench.restored(), old);
    }
  }
  bench.save();
  EXPECT_EQ(bench.restored(), picture_of(bench.files));
}

}  // namespace
}  // namespace sandboxctl::workspace
