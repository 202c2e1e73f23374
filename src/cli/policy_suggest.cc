// sandboxctl policy suggest

#include <boost/json/serialize.hpp>

#include "audit/parts.h"
#include "authoring/suggest.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "policy/load.h"
#include "presets/presets.h"

namespace sandboxctl::cli {
namespace {

struct PolicySuggestCommand {
  std::string run;
  std::optional<std::string> policy;
  bool json = false;
};

Result<policy::Policy> policy_to_extend(const PolicySuggestCommand& command, const authoring::Needs& needs,
                                        const Environment& caller) {
  const char* const remedy = "name the policy to add to, with --policy FILE";
  if (command.policy) return policy::load_policy(*command.policy, caller);
  if (!needs.had_policy) return policy::Policy();
  if (needs.policy_file.empty()) return fail("the run's policy came through a pipe", remedy);
  auto loaded = policy::load_policy(needs.policy_file, caller);
  if (!loaded) return fail("the run's policy does not load: " + loaded.error().message, remedy);
  return loaded;
}

/// A guess at one host is a poor start for a tool that needs several, or a credential.
void name_presets(authoring::Suggestion& suggestion) {
  const auto routes = suggestion.additions.find("network.https.allow");
  if (routes == suggestion.additions.end()) return;
  for (auto& [entry, comment] : routes->second) {
    const boost::json::object& route = entry.as_object();
    const auto preset = route.size() == 1 ? presets::preset_for(route.at("host").as_string()) : std::nullopt;
    if (preset) comment += strf(" A preset does better: sandboxctl init {} --output -", *preset);
  }
}

Result<int> execute(const PolicySuggestCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const audit::FoundLog log = TRY(audit::find_log(state, command.run));
  const Fd records = TRY(audit::whole_log(log));
  const authoring::Needs needs = TRY(authoring::read_needs(records.get(), log.path));
  authoring::Suggestion suggestion = suggest(needs, TRY(policy_to_extend(command, needs, context.caller)));
  name_presets(suggestion);

  if (command.json) {
    boost::json::object object = to_json(suggestion);
    object["run"] = needs.run;
    TRY(print(boost::json::serialize(object) + "\n"));
    return 0;
  }
  const char* const advice = suggestion.additions.empty() && suggestion.tools.empty()
                                 ? "Nothing to add."
                                 : "The sandbox chose these. Append those that you want to the policy's lists.";
  TRY(print(strf("# Run {}\n# {}\n{}", needs.run, advice, to_yaml(suggestion))));
  return 0;
}

}  // namespace

void declare_policy_suggest(Syntax& syntax) {
  auto& command = syntax.runs<PolicySuggestCommand>(execute);
  syntax.positional("RUN", command.run, kRunHelp);
  syntax.option("--policy", "FILE", command.policy, "The policy to add to. By default, the run's");
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
