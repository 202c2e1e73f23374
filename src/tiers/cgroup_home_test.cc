#include "tiers/cgroup_home.h"

#include "base/testing_system.h"
#include "base/text.h"
#include "confine/privileges.h"

namespace sandboxctl::tiers {
namespace {

constexpr std::string_view kV2Mount =
    "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";

/// Each as "CONTROLLERS FOLDER".
Strings cgroups_in(std::string_view membership, std::string_view mounts) {
  Strings found;
  for (const OwnCgroup& own : parse_own_cgroups(membership, mounts)) {
    found.push_back(strf("{} {}", own.v1_controllers.empty() ? "v2" : join(own.v1_controllers, "+"), own.folder));
  }
  return found;
}

TEST(OwnCgroups, OnVersion2) {
  EXPECT_EQ(cgroups_in("0::/user.slice/a:b c.scope\n", kV2Mount), Strings{"v2 /sys/fs/cgroup/user.slice/a:b c.scope"});
  EXPECT_EQ(cgroups_in("0::/\n", kV2Mount), Strings{"v2 /sys/fs/cgroup"});
}

TEST(OwnCgroups, OnAHybridHostEachControllerHasItsOwnMount) {
  EXPECT_EQ(
      cgroups_in("5:pids:/p\n4:cpu,cpuacct:/c\n3:cpuset:/s\n2:memory:/m\n0::/u\n",
                 "31 30 0:27 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                 "32 30 0:28 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                 "33 30 0:29 / /cg/with\\040space rw shared:3 master:1 - cgroup cgroup rw,pids\n"
                 "34 30 0:30 / /cg/unified rw - cgroup2 none rw\n"),
      (Strings{"pids /cg/with space/p", "cpu+cpuacct /cg/cpu,cpuacct/c", "cpuset /cg/cpuset/s", "v2 /cg/unified/u"}));
}

TEST(OwnCgroups, InAContainerTheMountMayStartBelowTheRoot) {
  constexpr std::string_view kMount = "31 30 0:27 /docker/ab /cg ro - cgroup cgroup rw,memory\n";
  EXPECT_EQ(cgroups_in("2:memory:/docker/ab/job\n", kMount), Strings{"memory /cg/job"});
  EXPECT_EQ(cgroups_in("2:memory:/docker/abc\n", kMount), Strings{});
  EXPECT_EQ(cgroups_in("0::/../outside\n", kV2Mount), Strings{});
}

TEST(OwnCgroups, CutTextIsPassedOver) {
  for (size_t size = 0; size <= kV2Mount.find(" - "); ++size) {
    EXPECT_EQ(cgroups_in("0::/a\n0:\n\n", kV2Mount.substr(0, size)), Strings{}) << size;
  }
}

/// Plain files stand in for a cgroup's.
class FakeCgroup : public testing::Test {
 protected:
  /// Runs `body` as an ordinary user whose runtime folder has no systemd manager in it, so that none is asked.
  template <typename Body>
  void as_its_owner(Body body) {
    caller_.set("XDG_RUNTIME_DIR", tree_.at("no-runtime"));
    constexpr uint32_t kSpareUser = 60577;
    const bool root = geteuid() == 0;
    if (root) must(sys(fchown(tree_.fd(), kSpareUser, kSpareUser), "give the folder away"));
    in_child([&] {
      if (root) must(confine::become_user(kSpareUser));
      tree_.write("own/supervisor/cgroup.procs", "");
      body();
    });
  }

  Result<std::string> settle(const std::string& own = "own") const {
    return settle_in_v2(tree_.at(own), "run", caller_);
  }
  bool has_moved() const { return tree_.read("own/supervisor/cgroup.procs") == "0"; }

  ScratchTree tree_;
  Environment caller_;
};

TEST_F(FakeCgroup, AProcessAloneInItsCgroupMovesToALeafOnce) {
  as_its_owner([&] {
    tree_.write("own/cgroup.type", "domain\n");
    tree_.write("own/cgroup.procs", strf("{}\n", getpid()));
    EXPECT_EQ(must(settle()), tree_.at("own"));
    EXPECT_TRUE(has_moved());
    EXPECT_EQ(must(settle("own/supervisor")), tree_.at("own"));
    EXPECT_FALSE(std::filesystem::exists(tree_.at("own/supervisor/supervisor")));
  });
}

TEST_F(FakeCgroup, OnlyTheNamedChildIsNoCompany) {
  as_its_owner([&] {
    tree_.write("own/cgroup.type", "domain\n");
    tree_.write("own/cgroup.procs", strf("{}\n7\n", getpid()));
    EXPECT_TRUE(fails_with(settle_in_v2(tree_.at("own"), "run", caller_, 8), "delegated"));
    EXPECT_EQ(must(settle_in_v2(tree_.at("own"), "run", caller_, 7)), tree_.at("own"));
    EXPECT_TRUE(has_moved());
  });
}

TEST_F(FakeCgroup, TheRootCgroupNeedsNoMove) {
  as_its_owner([&] {
    EXPECT_EQ(must(settle()), tree_.at("own"));
    EXPECT_FALSE(has_moved());
  });
}

TEST_F(FakeCgroup, ASharedOrForeignCgroupIsLeftAlone) {
  as_its_owner([&] {
    tree_.write("own/cgroup.type", "domain\n");
    tree_.write("own/cgroup.procs", strf("{}\n{}\n", getpid(), getppid()));
    EXPECT_TRUE(fails_with(settle(), "delegated"));
    tree_.write("own/cgroup.procs", strf("{}\n", getpid()));
    ASSERT_EQ(chmod(tree_.at("own").c_str(), 0555), 0);
    EXPECT_TRUE(fails_with(settle(), "delegated"));
    EXPECT_FALSE(has_moved());
    ASSERT_EQ(chmod(tree_.at("own").c_str(), 0755), 0);
  });
}

TEST_F(FakeCgroup, OnlyADelegatedControllerIsEnabled) {
  tree_.write("cgroup.controllers", "cpuset memory pids\n");
  tree_.write("cgroup.subtree_control", "");
  EXPECT_TRUE(fails_with(enable_v2_controller(tree_.path(), "cpu"), "the cpu controller is not delegated", "cpu"));
  EXPECT_EQ(tree_.read("cgroup.subtree_control"), "");
  must(enable_v2_controller(tree_.path(), "pids"));
  EXPECT_EQ(tree_.read("cgroup.subtree_control"), "+pids");
}

}  // namespace
}  // namespace sandboxctl::tiers
