#include "fuzz/targets.h"
#include "gateway/git_commands.h"

namespace sandboxctl::fuzz {
namespace {

/// The refs of a push do not depend on how it is cut up.
void run_git(std::string_view input) {
  gateway::GitCommandReader whole;
  gateway::GitCommandReader split;
  const Result<bool> at_once = whole.feed(input);
  Result<bool> streamed = false;
  in_pieces(input, [&](std::string_view piece) {
    streamed = split.feed(piece);
    return streamed && !*streamed;
  });
  const bool is_accepted = at_once && (*at_once || whole.finish());
  CHECK(is_accepted == (streamed && (*streamed || split.finish())));
  if (!is_accepted) return;
  const gateway::GitCommands& commands = whole.commands();
  CHECK(commands.refs == split.commands().refs && commands.options == split.commands().options);
  for (const std::string& ref : commands.refs) CHECK(input.contains(ref));
  for (const std::string& option : commands.options) std::ignore = gateway::reaches_past_refs(option);
  if (commands.wants_report) CHECK(gateway::git_refusal_report(commands, "no", "why").ends_with("0000"));
}

std::string packet(const std::string& line) { return strf("{:04x}{}", line.size() + 4, line); }

}  // namespace

Target git_target() {
  using namespace std::string_literals;
  const std::string move = std::string(40, '0') + " " + std::string(40, 'a') + " refs/heads/";
  return {"git",
          run_git,
          {packet(move + "a\0 report-status side-band-64k"s) + packet(move + "b") + "0000PACK\0\0\0\2"s,
           packet("shallow " + std::string(40, 'b')) + packet(move + "a\0 push-options"s) + "0000" + packet("ci.skip") +
               "0000",
           packet("push-cert\0report-status\n"s) + packet("certificate version 0.1\n") + packet("pusher a\n") +
               packet("\n") + packet(move + "a\n") + packet("-----BEGIN PGP SIGNATURE-----\n") +
               packet("-----END PGP SIGNATURE-----\n") + packet("push-cert-end\n") + "0000"}};
}

}  // namespace sandboxctl::fuzz
