#include <boost/json/parse.hpp>

#include "base/file.h"
#include "fuzz/targets.h"
#include "policy/json.h"
#include "policy/load.h"
#include "policy/warnings.h"

namespace sandboxctl::fuzz {
namespace {

/// Any file gives a policy or an error with a line, and either can be reported as JSON.
void run_policy(std::string_view input) {
  Environment caller;
  caller.set("HOME", "/home/caller");
  const auto loaded = policy::parse_policy(input, "p.yaml", "/policies", caller);
  CHECK(loaded || loaded.error().message.starts_with("p.yaml:"));
  boost::json::parse(loaded ? policy::json_report("p.yaml", *loaded, policy::find_warnings(*loaded))
                            : policy::json_report("p.yaml", loaded.error()));
}

std::string example(const std::string& name) {
  return read_file(AT_FDCWD, SANDBOXCTL_EXAMPLES "/policies/" + name, policy::kMaxPolicyBytes).value();
}

}  // namespace

Target policy_target() {
  return {"policy",
          run_policy,
          {example("invoice-analysis.yaml"), example("tour.yaml"),
           "network: {https: {allow: [&a {host: '*.a.test', paths: [/v1/**]}, *a]}}"}};
}

}  // namespace sandboxctl::fuzz
