#include "cli/verify.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/process.h"
#include "base/program.h"

namespace sandboxctl::cli {

Result<int> execute(const VerifyCommand& command, const Context& context) {
  const std::string program = TRY(sibling_program("sandboxctl-verify"));
  std::vector<std::string> words{program};
  words.insert(words.end(), command.words.begin(), command.words.end());
  execve(words[0].c_str(), c_strings(words).data(), c_strings(context.caller.entries()).data());
  return fail_errno(errno, "run " + words[0]);
}

}  // namespace sandboxctl::cli
