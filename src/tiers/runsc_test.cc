#include "tiers/runsc.h"

#include <boost/json/parse.hpp>

#include "base/testing_system.h"

namespace sandboxctl::tiers {
namespace {

TEST(Runsc, IsJudgedByTheDateInItsVersion) {
  for (const char* version :
       {"0.0~20240729.0", "release-20240729.0", "release-20261123.0-12-gabc", "VERSION_MISSING"}) {
    must(check_runsc_version(strf("runsc version {}\nspec: 1.0.2-dev\n", version), "/bin/runsc"));
  }
  for (const char* version : {"0.0~20221219.0", "release-20240722.0"}) {
    EXPECT_TRUE(fails_with(check_runsc_version(strf("runsc version {}\n", version), "/bin/runsc"), version, "apt-get"));
  }
  EXPECT_TRUE(fails_with(check_runsc_version("", "/bin/runsc"), "is not gVisor's"));
}

TEST(Runsc, CachesOnlyTheSystemAndStaysWholeWithoutAnyMount) {
  const channel::SameTree any;
  channel::RunscPlan plan = plan_runsc({.mounts = {{"/usr", any, false, true},
                                                   {"/w\"x", any, true},
                                                   {"/w\"x/same", any, true, true, true},
                                                   {"/w\"x/ro", any, false, true, true},
                                                   {"/w\"x/ro/rw", any, true, true, true}},
                                        .network = {{*names::IpPrefix::parse("198.18.0.0/16")}}});
  const auto count = [&] { return boost::json::parse(plan.configuration).at("mounts").as_array().size(); };
  std::vector<std::string> targets;
  for (const channel::UncachedMount& mount : plan.uncached) {
    targets.push_back(mount.target);
    const size_t before = count();
    plan.configuration.erase(plan.configuration.find(mount.text), mount.text.size());
    EXPECT_EQ(count(), before - 1);
  }
  EXPECT_EQ(targets, (std::vector<std::string>{"/w\"x", "/w\"x/ro", "/w\"x/ro/rw"}));
}

}  // namespace
}  // namespace sandboxctl::tiers
