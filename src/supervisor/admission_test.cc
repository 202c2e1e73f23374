#include "supervisor/admission.h"

#include "base/testing_system.h"

namespace sandboxctl::supervisor {
namespace {

/// A policy with three keys that the host cannot apply.
Result<Strings> admit_with(const Strings& waived) {
  const Error why{"no cgroup is delegated", "delegate one"};
  return admit_unenforced({{"execution.commands", {"this tier has no gate"}},
                           {"sandbox.resources.memory_mb", why},
                           {"sandbox.resources.pids_max", why}},
                          must(policy::Waivers::parse(waived)));
}

TEST(Admission, ARefusalGivesEachCauseAndEachRemedyOnce) {
  const auto refused = admit_with({});
  ASSERT_TRUE(fails_with(refused, "3 keys", "execution.commands: this tier has no gate\n"));
  EXPECT_TRUE(fails_with(refused, "", "sandbox.resources.pids_max: no cgroup is delegated\ndelegate one\nor, to run"));
}

TEST(Admission, EveryKeyMustBeNamed) {
  EXPECT_TRUE(fails_with(admit_with({"execution,memory_mb"}), "sandbox.resources.pids_max cannot be enforced"));
  EXPECT_TRUE(fails_with(admit_with({"memory_mb", "pids_max"}), "execution.commands cannot be enforced"));
}

TEST(Admission, TheSuggestedFlagIsEnoughAndKeepsEarlierWaivers) {
  const std::string remedy = admit_with({"memory_mb"}).error().remedy;
  EXPECT_EQ(must(admit_with({remedy.substr(remedy.rfind(' ') + 1)})),
            (Strings{"execution.commands", "sandbox.resources.memory_mb", "sandbox.resources.pids_max"}));
}

TEST(Admission, AWaiverThatIsNotNeededIsNotOnRecord) {
  EXPECT_EQ(must(admit_unenforced({}, must(policy::Waivers::parse(Strings{"memory_mb"})))), Strings{});
}

}  // namespace
}  // namespace sandboxctl::supervisor
