#include "fuzz/targets.h"

#include <gtest/gtest.h>

#include <random>

namespace sandboxctl::fuzz {
namespace {

constexpr int kMutationsOfEachSeed = 150;

std::string mutated(std::string text, std::string_view other, std::mt19937& chance) {
  for (auto edits = 1 + chance() % 3; edits > 0; --edits) {
    const size_t place = chance() % (text.size() + 1);
    switch (chance() % 3) {
      case 0: text.erase(place, chance() % 4); break;
      case 1: text.replace(place, chance() % 2, 1, static_cast<char>(chance())); break;
      default: text.insert(place, other.substr(chance() % (other.size() + 1), chance() % 12));
    }
  }
  return text;
}

class Properties : public testing::TestWithParam<Target> {};

// A property that fails aborts, with its line.
TEST_P(Properties, HoldNearTheSeeds) {
  const auto& [name, run, seeds] = GetParam();
  ASSERT_FALSE(seeds.empty());
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937 chance(seed);
  for (const std::string& text : seeds) {
    run(text);
    for (int i = 0; i < kMutationsOfEachSeed; ++i) run(mutated(text, seeds[chance() % seeds.size()], chance));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Properties, testing::ValuesIn(all_targets()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace sandboxctl::fuzz
