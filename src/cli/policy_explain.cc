// sandboxctl policy explain

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "authoring/rehearsal.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "policy/load.h"

namespace sandboxctl::cli {
namespace {

struct PolicyExplainCommand {
  std::string file;
  std::vector<std::string> action;
  std::vector<std::string> program;  ///< The rest of an action that starts with process:exec.
  std::vector<std::string> labels;
  std::optional<std::string> body;
  bool json = false;
};

std::string explanation(const authoring::Verdict& verdict) {
  std::string text = printable(describe(verdict.deciding)) + "\n";
  const auto add = [&](std::string_view before, std::string_view line) {
    if (!line.empty()) text += strf("  {}{}\n", before, printable(line));
  };
  add("", verdict.message);
  add("", verdict.remedy);
  add("credential: ", verdict.capability);
  add("labels held: ", join(verdict.labels, ", "));
  if (verdict.decisions.size() == 1) return text;
  for (const authoring::Ruling& ruling : verdict.decisions) add(strf("{:<18}", ruling.action), describe(ruling));
  return text;
}

Result<int> execute(const PolicyExplainCommand& command, const Context& context) {
  const auto misuse = [](const Error& error) {
    report(error);
    return kUsageStatus;
  };
  Words words = command.action;
  words.insert(words.end(), command.program.begin(), command.program.end());
  auto action = authoring::parse_action(words);
  if (!action) return misuse(action.error());
  if (command.body) {
    if (const auto set = authoring::set_body(*action, *command.body); !set) return misuse(set.error());
  }

  const policy::Policy policy = TRY(policy::load_policy(command.file, context.caller));
  const authoring::FileModel files(policy, context.caller);
  const auto rehearsal = TRY(authoring::Rehearsal::begin(policy, files, context.clock.since_epoch()));
  for (const std::string& label : command.labels) {
    if (const auto held = rehearsal->hold(label); !held) return misuse(held.error());
  }
  const authoring::Verdict verdict = TRY(rehearsal->perform(*action));
  TRY(print(command.json ? boost::json::serialize(to_json(verdict)) + "\n" : explanation(verdict)));
  return verdict.deciding.verdict == "allow" ? 0 : 1;
}

/// Takes out what follows `process:exec`, whatever its dashes. With no `--` before it, a last `--json` is ours.
Words take_program(Words& words) {
  const auto start = std::ranges::find(words, "process:exec");
  if (start == words.end()) return {};
  Words program(start + 1, words.end());
  words.erase(start + 1, words.end());
  if (!program.empty() && program.front() == "--") {
    program.erase(program.begin());
  } else if (std::erase(words, "--") == 0 && !program.empty() && program.back() == "--json") {
    words.push_back(program.back());
    program.pop_back();
  }
  return program;
}

}  // namespace

void declare_policy_explain(Syntax& syntax) {
  auto& command = syntax.runs<PolicyExplainCommand>(execute);
  syntax.positional("FILE", command.file, "The policy");
  syntax.positional("ACTION", command.action, "Such as: POST https://api.example.com/v1/x").required();
  syntax.option("--label", "LABEL", command.labels, "A label that the sandbox holds");
  syntax.option("--body", "JSON", command.body, "The request's body, for rules that read it");
  syntax.json(command.json);
  syntax.footer(
      "Other actions: dns:query NAME, net:connect HOST:PORT, process:exec PROGRAM [ARGUMENT...], git:fetch URL,\n"
      "git:push URL REF..., fs:read PATH. All that follows process:exec is the command, so put flags before it.");
  if (Words* line = syntax.line()) command.program = take_program(*line);
}

}  // namespace sandboxctl::cli
