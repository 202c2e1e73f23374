// The libFuzzer program: `fuzzer --target=NAME [FLAG...] CORPUS`. It first puts the target's seeds in the corpus.
// With no target it lists their names.

#include <cstdio>
#include <cstdlib>

#include "base/file.h"
#include "fuzz/targets.h"

namespace {

// libFuzzer's entry points take no argument of ours.
void (*chosen)(std::string_view) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace sandboxctl;
  const std::vector<std::string> words(*arguments, *arguments + *count);
  for (const fuzz::Target& target : fuzz::all_targets()) {
    if (words.size() == 1) std::puts(std::string(target.name).c_str());
    if (words.size() < 3 || words[1] != strf("--target={}", target.name)) continue;
    chosen = target.run;
    const auto corpus = open_at(AT_FDCWD, words.back(), O_RDONLY | O_DIRECTORY);
    for (size_t i = 0; corpus && i < target.seeds.size(); ++i) {
      CHECK(publish_file(corpus->get(), strf("seed-{}", i), target.seeds[i], 0644, IfExists::kReplace).has_value());
    }
    return 0;
  }
  std::exit(words.size() == 1 ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}
