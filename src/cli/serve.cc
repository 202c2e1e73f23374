// sandboxctl serve, sandboxctl keys

#include "cli/serve.h"

#include <unistd.h>

#include "base/process.h"
#include "base/program.h"

namespace sandboxctl::cli {

bool is_for_server(const std::vector<std::string>& words) {
  return !words.empty() && (words[0] == "serve" || words[0] == "keys");
}

Result<> execute_server(std::vector<std::string> words) {
  const std::string program = TRY(sibling_program("sandboxctl-server"));
  words.insert(words.begin(), "sandboxctl-server");
  execv(program.c_str(), c_strings(words).data());
  return fail_errno(errno, "run " + program);
}

}  // namespace sandboxctl::cli
