#include <gtest/gtest.h>

#include "base/glob.h"
#include "verify_walls/decoys.h"
#include "verify_walls/kernel_flaws.h"

namespace sandboxctl::verify_walls {
namespace {

using policy::Tier;

std::string said_of(size_t flaw, std::string_view release, Tier tier = Tier::kContainer) {
  return kernel_flaw_notes(release, tier).at(flaw).text;
}

TEST(KernelFlaws, AreJudgedByTheNumbersOfTheRelease) {
  EXPECT_TRUE(said_of(0, "4.8.2").contains("has the flaw"));
  EXPECT_TRUE(said_of(0, "4.10").contains("has the fix"));
  EXPECT_TRUE(said_of(1, "5.7.19-generic").contains("older than the flaw"));
  EXPECT_TRUE(said_of(1, "5.16.9").contains("has the flaw"));
  EXPECT_TRUE(said_of(1, "5.16.11").contains("has the fix"));
  EXPECT_TRUE(said_of(1, "6.1.0-18-cloud-amd64").contains("has the fix"));
}

TEST(KernelFlaws, AnUnknownReleaseIsNotCalledFixed) {
  for (const char* release : {"", "7", "linux", "6..1"}) EXPECT_TRUE(said_of(1, release).contains("nothing is known"));
}

TEST(KernelFlaws, NameTheKernelThatTheTierExposes) {
  EXPECT_TRUE(said_of(0, "6.1.0").contains("the host's kernel, which the sandbox shares"));
  EXPECT_TRUE(said_of(0, "6.1.0", Tier::kMicrovm).contains("the guest's kernel"));
  EXPECT_FALSE(said_of(0, "4.4.0", Tier::kGvisor).contains("has the flaw"));  // gVisor's made-up release.
  EXPECT_TRUE(said_of(0, "4.4.0", Tier::kKubernetes).contains("the node's was not asked"));
}

TEST(Decoys, AnExampleMatchesItsPattern) {
  for (const std::string glob : {"/data/key", "/data/**/.env", "/data/*.pem", "/data/id_?sa*", "/data/**"}) {
    EXPECT_TRUE(Globs(std::span(&glob, 1)).enter_path(example_of(glob).value()).matched()) << glob;
  }
  EXPECT_FALSE(example_of("/data/[a-c]"));
}

}  // namespace
}  // namespace sandboxctl::verify_walls
