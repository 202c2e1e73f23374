// sandboxctl policy schema

#include "cli/commands.h"
#include "cli/output.h"
#include "policy/json.h"

namespace sandboxctl::cli {
namespace {

struct PolicySchemaCommand {
  bool json = false;
};

Result<int> execute(const PolicySchemaCommand&, const Context&) {
  TRY(print(policy::json_schema()));
  return 0;
}

}  // namespace

void declare_policy_schema(Syntax& syntax) {
  syntax.flag("--json", syntax.runs<PolicySchemaCommand>(execute).json, "The schema is always JSON");
}

}  // namespace sandboxctl::cli
