#include "base/text.h"
#include "cli/output.h"
#include "cli/workspace_kit.h"
#include "workspace/trust.h"

namespace sandboxctl::cli {
namespace {

Result<int> trust_bundle_signer(const WorkspaceCommand& command, const Context& context) {
  if (command.has("--remove") && !command.has("FINGERPRINT")) {
    note("--remove needs a fingerprint");
    return kUsageStatus;
  }
  const workspace::Store store = TRY(open_store(command, context));
  if (command.has("FINGERPRINT")) {
    const auto change = command.has("--remove") ? workspace::distrust_signer : workspace::trust_signer;
    TRY(change(store, command.get("FINGERPRINT")));
  }
  const std::string own = TRY(workspace::own_fingerprint(store));
  boost::json::array trusted;
  std::vector<std::vector<std::string>> rows{{"this machine", own}};
  for (const std::string& fingerprint : TRY(workspace::trusted_signers(store))) {
    trusted.emplace_back(fingerprint);
    rows.push_back({"trusted", fingerprint});
  }
  return print_answer(command, {{"own", own}, {"trusted", trusted}}, table_text(rows));
}

}  // namespace

WorkspaceVerb workspace_trust_verb() {
  return {"trust",
          "Accept bundles from a signer, or list the fingerprints",
          {{"FINGERPRINT", WorkspaceVerb::Parameter::kOptional, "As this command prints it on the signer's machine"},
           {"--remove", WorkspaceVerb::Parameter::kFlag, "Stop trusting it"}},
          trust_bundle_signer};
}

}  // namespace sandboxctl::cli
