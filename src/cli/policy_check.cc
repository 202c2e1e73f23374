// sandboxctl policy check

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/texts.h"
#include "policy/json.h"
#include "policy/load.h"
#include "policy/warnings.h"

namespace sandboxctl::cli {
namespace {

struct PolicyCheckCommand {
  std::string file;
  bool json = false;
};

std::string check_report_text(const std::string& file, const std::vector<policy::Warning>& warnings) {
  std::string text;
  for (const policy::Warning& warning : warnings) {
    text += strf("{}: warning: {}\n  {}\n", printable(warning.origin), printable(warning.message),
                 printable(warning.remedy));
  }
  const size_t total = warnings.size();
  return text + strf("{} is valid{}\n", printable(file), total == 0 ? "" : ", with " + count_text(total, "warning"));
}

Result<int> execute(const PolicyCheckCommand& command, const Context& context) {
  const auto checked = policy::load_policy(command.file, context.caller);
  if (!checked) {
    if (!command.json) return Failure(checked.error());
    TRY(print(policy::json_report(command.file, checked.error())));
    return 1;
  }
  const std::vector<policy::Warning> warnings = policy::find_warnings(*checked);
  TRY(print(command.json ? policy::json_report(command.file, *checked, warnings)
                         : check_report_text(command.file, warnings)));
  return 0;
}

}  // namespace

void declare_policy_check(Syntax& syntax) {
  auto& command = syntax.runs<PolicyCheckCommand>(execute);
  syntax.positional("FILE", command.file, "The policy");
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
