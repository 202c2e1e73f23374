// sandboxctl policy test. A name that ends in _test.cc would be taken for a unit test.

#include <boost/json/serialize.hpp>

#include "authoring/cases.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "policy/json_values.h"
#include "policy/load.h"

namespace sandboxctl::cli {
namespace {

struct PolicyTestCommand {
  std::string file;
  std::string cases;
  bool json = false;
};

std::string mismatch_text(const std::string& file, const authoring::Case& test, const authoring::Mismatch& mismatch) {
  const auto& [step, round, verdict] = mismatch;
  const std::string action = step->repeat > 1 ? strf("{}, time {} of {}", step->text, round, step->repeat) : step->text;
  const std::string expected = step->reason.empty() ? step->expect : strf("{} ({})", step->expect, step->reason);
  std::string text = strf("{}:{}: failed: {}\n", printable(file), step->line, printable(test.name));
  if (action != test.name) text += strf("  {}\n", printable(action));
  text += strf("  expected {}, got {}\n", expected, printable(describe(verdict.deciding)));
  return verdict.message.empty() ? text : text + strf("  {}\n", printable(verdict.message));
}

boost::json::value case_json(const authoring::Case& test, const std::optional<authoring::Mismatch>& mismatch) {
  boost::json::object object{{"name", policy::json_text(test.name)}, {"line", test.line}, {"passed", !mismatch}};
  if (!mismatch) return object;
  const auto& [step, round, verdict] = *mismatch;
  object["failure"] = boost::json::object{
      {"line", step->line},     {"action", policy::json_text(step->text)},      {"round", round},
      {"expect", step->expect}, {"reason", policy::text_or_null(step->reason)}, {"got", to_json(verdict)}};
  return object;
}

Result<int> execute(const PolicyTestCommand& command, const Context& context) {
  const auto in_cases = [&](const Error& error) {
    return fail(strf("{}:{}", command.cases, error.message), error.remedy);
  };
  const policy::Policy policy = TRY(policy::load_policy(command.file, context.caller));
  const auto cases = authoring::parse_cases(TRY(read_file(AT_FDCWD, command.cases, authoring::kMaxCasesBytes)));
  if (!cases) return in_cases(cases.error());

  const authoring::FileModel files(policy, context.caller);
  std::string text;
  boost::json::array results;
  size_t failed = 0;
  for (const authoring::Case& test : *cases) {
    const auto mismatch = run_case(test, policy, files, context.clock.since_epoch());
    if (!mismatch) return in_cases(mismatch.error());
    results.push_back(case_json(test, *mismatch));
    if (!*mismatch) continue;
    ++failed;
    text += mismatch_text(command.cases, test, **mismatch);
  }
  const size_t passed = cases->size() - failed;
  const boost::json::object whole{{"passed", passed}, {"failed", failed}, {"cases", std::move(results)}};
  TRY(print(command.json ? boost::json::serialize(whole) + "\n"
                         : text + strf("{} passed, {} failed\n", passed, failed)));
  return failed == 0 ? 0 : 1;
}

}  // namespace

void declare_policy_test(Syntax& syntax) {
  auto& command = syntax.runs<PolicyTestCommand>(execute);
  syntax.positional("FILE", command.file, "The policy");
  syntax.positional("CASES", command.cases, "A YAML file of cases");
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
