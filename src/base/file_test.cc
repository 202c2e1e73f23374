#include "base/file.h"

#include <climits>
#include <map>

#include "base/claim.h"
#include "base/testing_system.h"

namespace sandboxctl {
namespace {

TEST(File, ReadingStopsAtTheLimit) {
  const ScratchTree tree;
  tree.write("five", "12345");
  EXPECT_EQ(must(read_file(tree.fd(), "five", 5)), "12345");
  EXPECT_EQ(errnum_of(read_file(tree.fd(), "five", 4)), EFBIG);
  EXPECT_EQ(errnum_of(read_file(AT_FDCWD, "/dev/zero", 100'000)), EFBIG);
  EXPECT_TRUE(fails_with(read_file(tree.fd(), "absent", 5), "cannot open absent: No such file"));
}

TEST(File, ALinkIsReadWholeAndResolved) {
  const ScratchTree tree;
  const std::string longest(PATH_MAX - 1, 'x');
  tree.link("long", longest);
  tree.write("file", "");
  EXPECT_EQ(must(read_link(tree.fd(), "long")), longest);
  EXPECT_EQ(errnum_of(read_link(tree.fd(), "file")), EINVAL);
  EXPECT_EQ(must(real_path(tree.link("short", "file"))), tree.at("file"));
  EXPECT_EQ(errnum_of(real_path(tree.link("dangling", "absent"))), ENOENT);
}

TEST(File, ACopyGoesOnFromWhereEachFileStands) {
  const ScratchTree tree;
  tree.write("from", "12345");
  const Fd from = tree.open("from");
  const Fd to = must(open_at(tree.fd(), "to", O_WRONLY | O_CREAT, 0600));
  ASSERT_EQ(lseek(from.get(), 2, SEEK_SET), 2);
  must(write_all(to.get(), "ab"));
  must(copy_rest(from.get(), to.get(), "copy it"));
  EXPECT_EQ(tree.read("to"), "ab345");
  EXPECT_TRUE(fails_with(copy_rest(to.get(), from.get(), "copy it"), "cannot copy it: "));
}

TEST(File, AControlFileIsNeverMade) {
  const ScratchTree tree;
  EXPECT_EQ(errnum_of(write_control(tree.fd(), "memory.max", "1")), ENOENT);
  EXPECT_EQ(errnum_of(write_control(AT_FDCWD, "/dev/full", "1")), ENOSPC);
}

TEST(File, PublishingKeepsOrReplacesAndLeavesNoDraft) {
  const ScratchTree tree;
  must(publish_file(tree.fd(), "key", "first", 0600, IfExists::kKeep));
  must(publish_file(tree.fd(), "key", "second", 0600, IfExists::kKeep));
  EXPECT_EQ(tree.read("key"), "first");
  must(publish_file(tree.fd(), "key", "third", 0400, IfExists::kReplace));
  EXPECT_EQ(tree.read("key"), "third");
  EXPECT_EQ(tree.status("key").st_mode & 0777, 0400U);
  tree.folder("folder");
  EXPECT_FALSE(publish_file(tree.fd(), "folder", "x", 0600, IfExists::kReplace));
  EXPECT_EQ(tree.list(), (Strings{"folder", "key"}));
}

TEST(File, PublishingDoesNotWriteThroughALink) {
  const ScratchTree tree;
  tree.link("key", tree.write("decoy", "decoy"));
  must(publish_file(tree.fd(), "key", "new", 0600, IfExists::kReplace));
  EXPECT_EQ(tree.read("decoy"), "decoy");
  EXPECT_EQ(tree.read("key"), "new");
}

TEST(File, AListingHasEveryEntryWithItsOwnType) {
  const ScratchTree tree;
  tree.link("link", tree.folder("folder"));
  tree.fifo("fifo");
  std::map<std::string, mode_t> expected{{"link", S_IFLNK}, {"folder", S_IFDIR}, {"fifo", S_IFIFO}};
  for (int number = 0; number < 300; ++number) {  // More than one read's worth.
    const std::string name = strf("{:0200}", number);
    tree.write(name, "");
    expected[name] = S_IFREG;
  }
  std::map<std::string, mode_t> found;
  for (const auto& [name, type] : must(list_directory(tree.fd()))) found[name] = type;
  EXPECT_EQ(found, expected);
}

TEST(Claim, ASweepFindsOnlyFoldersWhoseOwnerHasGone) {
  const ScratchTree tree;
  const Fd live = must(make_claimed_folder(tree.fd(), "run-live", 0700));
  must(make_claimed_folder(tree.fd(), "run-dead", 0700));
  tree.link("run-link", tree.folder("other"));
  Strings swept;
  sweep_unclaimed_folders(tree.fd(), "run-", [&](const std::string& name) { swept.push_back(name); });
  EXPECT_EQ(swept, Strings{"run-dead"});
  EXPECT_EQ(errnum_of(make_claimed_folder(tree.fd(), "run-live", 0700)), EEXIST);
}

TEST(Claim, ASweepIsWholeAmongFewLiveFoldersAndPartialAmongMany) {
  const ScratchTree tree;
  std::vector<Fd> live;
  const auto count_swept = [&](size_t alive) {
    while (live.size() < alive) live.push_back(must(make_claimed_folder(tree.fd(), std::to_string(live.size()), 0700)));
    size_t swept = 0;
    sweep_unclaimed_folders(tree.fd(), "", [&](const std::string&) { ++swept; });
    return swept;
  };
  for (size_t i = 0; i < 100; ++i) must(make_claimed_folder(tree.fd(), "dead-" + std::to_string(i), 0700));
  EXPECT_EQ(count_swept(32), 100U);
  // Some file systems list in the order of making, so the dead are not all in one stretch.
  count_swept(100);
  must(make_claimed_folder(tree.fd(), "dead-last", 0700));
  EXPECT_LT(count_swept(200), 101U);
}

}  // namespace
}  // namespace sandboxctl
