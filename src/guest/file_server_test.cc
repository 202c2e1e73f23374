#include "guest/file_server.h"

#include <linux/fuse.h>

#include <cstring>
#include <random>

#include "base/testing_system.h"

namespace sandboxctl::guest {
namespace {

class FileServer : public testing::Test {
 protected:
  FileServer() {
    tree_.folder("shown/keys");
    for (const char* name : {"shown/open", "shown/keys/key", "shown/.env", "outside"}) {
      must(write_all(must(open_at(tree_.fd(), name, O_WRONLY | O_CREAT, 0644)).get(), strf("in {}", name)));
    }
    tree_.link("shown/door", tree_.path());
    tree_.fifo("shown/fifo");
    std::filesystem::create_hard_link(tree_.at("shown/open"), tree_.at("shown/twin"));
    std::vector<ServedTrees::Tree> trees;
    trees.push_back({tree_.open("shown"), Globs(Strings{"/keys", "/**/.env"})});
    top_ = must(served_.emplace(std::move(trees)).look_up(1, "0"));
  }

  uint64_t node(const char* name) { return must(served_->look_up(top_, name)); }

  ScratchTree tree_;
  std::optional<ServedTrees> served_;
  uint64_t top_ = 0;
};

TEST_F(FileServer, ShowsFilesAndWithholdsWhatIsDenied) {
  EXPECT_EQ(must(served_->read(node("open"), 3, 100)), "shown/open");
  EXPECT_EQ(node("open"), node("twin"));
  EXPECT_EQ(errnum_of(served_->read(node(".env"), 0, 100)), EACCES);
  EXPECT_EQ(must(served_->status(node(".env"))).st_size, 0);
  EXPECT_EQ(errnum_of(served_->look_up(node("keys"), "key")), ENOENT);
  EXPECT_EQ(errnum_of(served_->look_up(node("door"), "outside")), ENOTDIR);
  for (const char* name : {"..", "../outside", "keys/key", "fifo"}) {
    EXPECT_EQ(errnum_of(served_->look_up(top_, name)), ENOENT) << name;
  }
}

TEST_F(FileServer, NothingAppearsOrIsSwappedAfterItWasLookedAt) {
  const uint64_t file = node("open");
  std::filesystem::copy(tree_.at("outside"), tree_.at("shown/later"));
  EXPECT_EQ(errnum_of(served_->look_up(top_, "later")), ENOENT);
  std::filesystem::rename(tree_.at("shown/later"), tree_.at("shown/open"));
  EXPECT_EQ(errnum_of(served_->read(file, 0, 100)), ESTALE);
  std::filesystem::remove(tree_.at("shown/open"));
  tree_.link("shown/open", "../outside");
  EXPECT_EQ(errnum_of(served_->read(file, 0, 100)), ELOOP);
}

TEST_F(FileServer, RandomRequestsGetOnlyWhatIsShown) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same requests in every run.
  const auto number = [&] { return random() % 4 == 0 ? random() : random() % 12; };
  const Strings names{"open", "keys", "key", ".env", "door", "outside", "..", "0"};
  int files_read = 0;
  for (int count = 0; count < 30'000; ++count) {
    const fuse_in_header header{.opcode = static_cast<uint32_t>(random() % 50), .nodeid = number()};
    const fuse_read_in wanted{.offset = random() % 2 * number(), .size = static_cast<uint32_t>(number() * 100)};
    std::string request(reinterpret_cast<const char*>(&header), sizeof header);
    request += random() % 2 == 0 ? names[random() % names.size()]
                                 : std::string(reinterpret_cast<const char*>(&wanted), sizeof wanted);
    const std::string reply = must(answer_file_request(*served_, request));
    ASSERT_FALSE(reply.contains("keys/key") || reply.contains("shown/.env") || reply.contains("in outside"));
    files_read += reply.contains("shown/open") ? 1 : 0;
  }
  EXPECT_GT(files_read, 0);
  EXPECT_TRUE(fails_with(answer_file_request(*served_, "short"), "cut short"));
}

}  // namespace
}  // namespace sandboxctl::guest
