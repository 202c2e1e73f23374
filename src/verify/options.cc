#include "verify/options.h"

#include <getopt.h>

#include <array>

#include "base/process.h"
#include "base/text.h"

namespace sandboxctl::verify {

std::string_view usage() {
  return R"(Test the boundary on this machine, with your policy, in a disposable lab
Usage: sandboxctl verify [OPTIONS]

Options:
  -h,--help            Print this help message and exit
  --policy FILE        The policy. Without one, that of a run without --policy
  --tier TIER          container, gvisor, microvm, kubernetes or kata. By default, the policy's
  --image NAME         As for `run`
  --allow-emulation    As for `run`
  --relay              As for `run`
  --only PROBES        Run only these: families, ids or globs of ids, between commas
  -v,--verbose         Also print each probe's control run and audit records
  --json               Print JSON
  --junit FILE         Also write a JUnit report
  --html FILE          Also write a report as one HTML page
)";
}

Result<Options> parse_options(const std::vector<std::string>& words) {
  constexpr auto kFlags = std::to_array<option>({{"policy", required_argument, nullptr, 'p'},
                                                 {"tier", required_argument, nullptr, 't'},
                                                 {"image", required_argument, nullptr, 'i'},
                                                 {"allow-emulation", no_argument, nullptr, 'e'},
                                                 {"relay", no_argument, nullptr, 'r'},
                                                 {"only", required_argument, nullptr, 'o'},
                                                 {"verbose", no_argument, nullptr, 'v'},
                                                 {"json", no_argument, nullptr, 'j'},
                                                 {"junit", required_argument, nullptr, 'u'},
                                                 {"html", required_argument, nullptr, 'm'},
                                                 {"help", no_argument, nullptr, 'h'},
                                                 {}});
  constexpr const char* kRemedy = "see sandboxctl verify --help";
  std::vector<std::string> all{"verify"};
  all.insert(all.end(), words.begin(), words.end());
  const std::vector<char*> pointers = c_strings(all);
  Options options;
  optind = 0;
  for (size_t next = 1;; next = static_cast<size_t>(optind)) {
    switch (getopt_long(static_cast<int>(all.size()), pointers.data(), "+:vh", kFlags.data(), nullptr)) {
      case 'p': options.wish.policy = optarg; break;
      case 't': options.wish.tier = optarg; break;
      case 'i': options.wish.image = optarg; break;
      case 'e': options.wish.run_flags.emplace_back("--allow-emulation"); break;
      case 'r': options.wish.run_flags.emplace_back("--relay"); break;
      case 'v': options.verbose = true; break;
      case 'j': options.json = true; break;
      case 'u': options.junit = optarg; break;
      case 'm': options.html = optarg; break;
      case 'h': options.help = true; break;
      case 'o':
        for (const std::string_view choice : split(optarg, ',')) options.only.emplace_back(trim(choice));
        break;
      case ':': return fail(strf("{} needs a value", all[next]), kRemedy);
      default:
        if (next == all.size()) return options;
        return fail(strf("unknown flag or argument: {}", all[next]),
                    all[next].starts_with('-') ? kRemedy : "name a policy with --policy " + shell_word(all[next]));
    }
  }
}

}  // namespace sandboxctl::verify
