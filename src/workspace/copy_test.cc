#include "workspace/copy.h"

#include <sys/inotify.h>

#include "base/testing_system.h"
#include "base/text.h"

namespace sandboxctl::workspace {
namespace {

class Copy : public testing::Test {
 protected:
  Result<CopyReport> copy(const Strings& left_out = {}) const {
    return copy_folder(tree_.open(tree_.folder("from")).get(), tree_.open(tree_.folder("to")).get(), Globs(left_out));
  }

  ScratchTree tree_;
};

TEST_F(Copy, KeepsContentModesAndTimesButNoSetIdBit) {
  const std::string content = std::string(300'000, 'x') + '\0' + "end";
  const std::array<timespec, 2> times{{{1'000'000'000, 0}, {1'500'000'000, 0}}};
  ASSERT_EQ(chmod(tree_.write("from/.bin/odd \n\xff", content).c_str(), 06751), 0);
  tree_.write("from/empty", "");
  ASSERT_EQ(chmod(tree_.at("from/.bin").c_str(), 0750), 0);
  for (const char* name : {"from/.bin", "from/empty"}) ASSERT_EQ(utimensat(tree_.fd(), name, times.data(), 0), 0);
  must(copy());
  EXPECT_EQ(tree_.list("to"), tree_.list("from"));
  EXPECT_TRUE(tree_.read("to/.bin/odd \n\xff") == content);
  EXPECT_EQ(tree_.status("to/.bin/odd \n\xff").st_mode & 07777, 0751U);
  EXPECT_EQ(tree_.status("to/.bin").st_mode & 07777, 0750U);
  for (const char* name : {"to/.bin", "to/empty"}) EXPECT_EQ(tree_.status(name).st_mtim.tv_sec, 1'500'000'000) << name;
}

TEST_F(Copy, LinksStayLinksAndADecoyStaysUnread) {
  const std::string decoy = tree_.write("outside/decoy", "decoy");
  const std::vector<std::pair<std::string, std::string>> links{
      {"file", decoy}, {"folder", "../outside"}, {"dangling", "../outside/new"}, {"loop", "loop"}};
  for (const auto& [name, target] : links) tree_.link("from/" + name, target);
  const Fd watcher(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(watcher.get(), tree_.at("outside").c_str(), IN_ALL_EVENTS), 0);
  const auto touched = [&] {
    std::array<char, 4096> events;
    return read(watcher.get(), events.data(), events.size()) > 0;
  };

  must(copy());
  EXPECT_FALSE(touched());
  for (const auto& [name, target] : links) EXPECT_EQ(std::filesystem::read_symlink(tree_.at("to/" + name)), target);
  tree_.read("from/file");
  EXPECT_TRUE(touched());
}

TEST_F(Copy, DoesNotWriteThroughALinkInTheTarget) {
  tree_.write("from/name", "new");
  tree_.link("to/name", tree_.write("decoy", "decoy"));
  tree_.write("from/folder/name", "new");
  tree_.link("to/folder", tree_.folder("outside"));
  must(copy());
  EXPECT_EQ(tree_.read("decoy"), "decoy");
  EXPECT_EQ(tree_.list("outside"), Strings{});
}

TEST_F(Copy, FillsInAroundWhatWasRestored) {
  for (const char* name : {"top", "a/kept/removed", "a/kept/cache", "a/other"}) tree_.write(strf("from/{}", name), "");
  tree_.write("to/a/kept/new", "");
  must(copy_folder(tree_.open("from").get(), tree_.open("to").get(), Globs(),
                   {.keep = Globs(Strings{"a/kept"}), .discard = Globs(Strings{"**/cache"})}));
  EXPECT_EQ(tree_.list("to"), (Strings{"a", "a/kept", "a/kept/cache", "a/kept/new", "a/other", "top"}));
}

TEST_F(Copy, CountsAFifoAndDoesNotWaitOnIt) {
  tree_.fifo("from/a/fifo");
  tree_.write("from/a/file", "");
  EXPECT_EQ(must(copy()).special_files, 1U);
  EXPECT_EQ(tree_.list("to"), (Strings{"a", "a/file"}));
}

TEST_F(Copy, LeavesOutWhatIsDenied) {
  for (const char* name : {".env", "a/.env", "a/.env.example", "a/x.pem", "keys/deep/id", "keys2", "x.pem"}) {
    tree_.write(strf("from/{}", name), "");
  }
  must(copy({"**/.env", "keys", "*.pem"}));
  EXPECT_EQ(tree_.list("to"), (Strings{"a", "a/.env.example", "a/x.pem", "keys2"}));
}

TEST_F(Copy, KeepsHoles) {
  constexpr off_t kGap = 4 << 20;
  const Fd file = must(open_at(AT_FDCWD, tree_.write("from/sparse", "head"), O_WRONLY));
  ASSERT_EQ(pwrite(file.get(), "middle", 6, kGap), 6);
  ASSERT_EQ(ftruncate(file.get(), 2 * kGap), 0);
  must(copy());
  EXPECT_TRUE(tree_.read("to/sparse") == tree_.read("from/sparse"));
  EXPECT_LT(tree_.status("to/sparse").st_blocks * 512, kGap);
}

TEST_F(Copy, GoesAsDeepAsTheLimitAndNoDeeper) {
  const std::string deepest = join(Strings(kMaxCopyDepth, "d"), "/");
  tree_.write("from/" + deepest + "/file", "deep");
  must(copy());
  EXPECT_EQ(tree_.read("to/" + deepest + "/file"), "deep");
  std::filesystem::remove_all(tree_.at("to"));
  tree_.folder("from/" + deepest + "/more");
  EXPECT_TRUE(fails_with(copy(), "d/more: it lies more than 200 folders deep"));
}

}  // namespace
}  // namespace sandboxctl::workspace
