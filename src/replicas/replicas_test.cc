#include <gtest/gtest.h>

#include "base/testing.h"
#include "replicas/mirror.h"
#include "replicas/run_files.h"
#include "replicas/vigil.h"

namespace sandboxctl::replicas {
namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string>;

const audit::KeyedHash kVolume(Secret("one volume"));

TEST(Seal, ARecordOpensOnlyUnchangedUnderItsOwnNameKeyAndFormat) {
  const Seal seal(kVolume);
  const std::string text = seal.close("key-1", std::string("plain words"));
  EXPECT_EQ(must(seal.open<std::string>("key-1", text)), "plain words");
  EXPECT_NE(text, seal.close("key-1", std::string("plain words")));
  EXPECT_EQ(error_of(seal.open<std::string>("key-2", text)), "the record key-2 is damaged");
  for (size_t place = 0; place < text.size(); ++place) {
    std::string changed = text;
    changed[place] = changed[place] == 'A' ? 'g' : 'A';
    EXPECT_FALSE(seal.open<std::string>("key-1", changed)) << place;
    if (text[place] != '=') {
      EXPECT_FALSE(seal.open<std::string>("key-1", text.substr(0, place))) << place;
    }
  }
  const auto newer = seal.open<std::string>("key-1", "2" + text.substr(1));
  EXPECT_EQ(error_of(newer), "the record key-1 is in format 2, and this sandboxctl knows 1");
  EXPECT_EQ(newer.error().errnum, EPROTO);
  EXPECT_EQ(Seal(audit::KeyedHash(Secret("another"))).open<std::string>("key-1", text).error().errnum, EPROTO);
}

TEST(View, AKeyWhoseRecordIsDamagedIsNoKey) {
  const Seal seal(kVolume);
  View view;
  ASSERT_TRUE(view.put(seal, {"key-1", "7", seal.close("key-1", manager::KeyRecord{"1", "hash", "acme"})}));
  EXPECT_EQ(view.key_ids.at("hash"), "1");
  EXPECT_FALSE(view.put(seal, {"key-1", "8", "nonsense"}));
  EXPECT_TRUE(view.keys.empty() && view.key_ids.empty() && view.versions.empty());
}

Names silent_at(Vigil& vigil, const std::vector<clerk::Lease>& leases, Uptime asked, Uptime answered) {
  Names names;
  for (const auto& lease : vigil.observe(leases, {"a"}, asked, answered))
    names.push_back(lease.replica + lease.version);
  return names;
}

TEST(Vigil, SilenceCountsFromAnAnswerToALaterQuestionAndByTheLongerLease) {
  Vigil vigil(10s);
  const std::vector<clerk::Lease> leases{{"a", "", "1", 5}, {"b", "", "1", 20}};
  EXPECT_EQ(silent_at(vigil, leases, 100s, 103s), Names());
  EXPECT_EQ(silent_at(vigil, leases, 112s, 200s), Names());
  EXPECT_EQ(silent_at(vigil, leases, 113s, 200s), Names{"a1"});
  EXPECT_EQ(silent_at(vigil, {{"a", "", "2", 5}, leases[1]}, 200s, 200s), Names{"b1"});
}

TEST(Vigil, AReplicaWhoseLeaseIsDeletedGetsItsWholeTimeToFenceItself) {
  Vigil vigil(10s);
  EXPECT_EQ(silent_at(vigil, {{"a", "", "1", 20}}, 0s, 0s), Names());
  EXPECT_EQ(silent_at(vigil, {}, 15s, 15s), Names());
  EXPECT_EQ(silent_at(vigil, {}, 34s, 34s), Names());
  EXPECT_EQ(silent_at(vigil, {}, 35s, 35s), Names{"a"});
}

TEST(RunFiles, ListsByTenantSandboxAndAgeAndTakesNoPathForAnId) {
  const ScratchFolder folder;
  Environment caller;
  caller.set("SANDBOXCTL_HOME", folder.path() + "/state");
  const RunFiles files = must(RunFiles::open(must(StateDirectory::open(caller))));
  const std::string a(32, 'a');
  const std::string b(32, 'b');
  const std::string c(32, 'c');
  ASSERT_TRUE(files.put({b, "one", "acme", "base", 9ms}) && files.put({a, "two", "acme", "base", 16ms}) &&
              files.put({c, "three", "rival", "base", 20ms}));
  const auto listed = [&](const std::string& sandbox, size_t most) {
    Names runs;
    for (const auto& run : must(files.of("acme", sandbox, most))) runs.push_back(run.run);
    return runs;
  };
  EXPECT_EQ(listed("", 9), (Names{a, b}));
  EXPECT_EQ(listed("", 1), Names{a});
  EXPECT_EQ(listed("one", 9), Names{b});
  EXPECT_EQ(listed("three", 9), Names());
  EXPECT_EQ(must(files.ids("bbbb", 1)), Names{b});
  EXPECT_EQ(must(files.ids(a, 9)), (Names{b, c}));
  EXPECT_FALSE(must(files.find("../format")));
  ASSERT_TRUE(files.remove(a));
  EXPECT_EQ(listed("", 9), Names{b});
}

}  // namespace
}  // namespace sandboxctl::replicas
