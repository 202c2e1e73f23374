// sandboxctl verify, serve and keys. They are programs of their own, so that no run loads what they need.

#include <unistd.h>

#include "base/process.h"
#include "base/program.h"
#include "cli/commands.h"

namespace sandboxctl::cli {
namespace {

/// It returns only if it cannot.
Result<int> become(const std::string& program, const Words& words, const Environment& caller) {
  execve(program.c_str(), c_strings(words).data(), c_strings(caller.entries()).data());
  return fail_errno(errno, "run " + program);
}

Result<int> become_verifier(const Words& line, const Context& context) {
  Words words = line;
  words[0] = TRY(sibling_program("sandboxctl-verify"));
  return become(words[0], words, context.caller);
}

Result<int> become_server(const Words& line, const Context& context) {
  Words words = line;
  words.insert(words.begin(), "sandboxctl-server");
  return become(TRY(sibling_program("sandboxctl-server")), words, context.caller);
}

}  // namespace

void declare_verify(Syntax& syntax) { syntax.leave_unparsed(syntax.runs(become_verifier)); }

void declare_for_server(Syntax& syntax) { syntax.leave_unparsed(syntax.runs(become_server)); }

}  // namespace sandboxctl::cli
