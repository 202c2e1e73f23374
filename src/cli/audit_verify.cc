#include "audit/keys.h"
#include "audit/line.h"
#include "audit/verify.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace sandboxctl::cli {
namespace {

struct AuditVerifyCommand {
  std::string run;
  std::optional<std::string> key;  ///< A file with the signer's public key, for a log from another machine.
  bool json = false;
};

bool is_passed(const audit::Verdict& verdict) {
  return verdict.finding == audit::Finding::kClean || verdict.finding == audit::Finding::kPruned;
}

std::string verdict_as_json(const audit::Verdict& verdict, const std::string& path, const audit::PublicKey& key) {
  std::string out = strf(R"({{"ok":{},"status":"{}","message":)", is_passed(verdict), to_string(verdict.finding));
  audit::append_json_string(out, verdict.message);
  audit::append_json_string(out += R"(,"file":)", path);
  return out + strf(R"(,"run":{},"line":{},"records":{},"signed_records":{},"key":"{}"}})"
                    "\n",
                    verdict.run ? strf("\"{}\"", verdict.run->str()) : "null",
                    verdict.line != 0 ? std::to_string(verdict.line) : "null", verdict.records, verdict.signed_records,
                    key.hex());
}

std::string verdict_as_text(const audit::Verdict& verdict, const std::string& path, const audit::PublicKey& key) {
  std::string out = strf("{}: {}\n", to_string(verdict.finding), verdict.message);
  if (verdict.run) out += strf("  run   {}\n", verdict.run->str());
  out += strf("  file  {}\n  key   {}\n", printable(path), key.hex());
  if (verdict.finding == audit::Finding::kOtherKey) {
    out += "If the run was on another machine, pass --key with keys/audit-signing.pub from its state directory.\n";
  }
  return out;
}

Result<int> execute(const AuditVerifyCommand& command, const Context& context) {
  const StateDirectory state = TRY(StateDirectory::open(context.caller));
  const auto log = audit::find_log(state, command.run);
  const auto pruned = log ? std::nullopt : TRY(audit::find_pruned(state, command.run));
  if (!log && !pruned) return Failure(log.error());
  const audit::PublicKey key = TRY(command.key ? audit::read_public_key(*command.key) : audit::own_public_key(state));
  const audit::Verdict verdict = log ? TRY(audit::verify(*log, key, state)) : audit::verify(*pruned, key);
  const std::string path = log ? log->path : audit::log_path(state, pruned->run);
  TRY(print((command.json ? verdict_as_json : verdict_as_text)(verdict, path, key)));
  return is_passed(verdict) ? 0 : 1;
}

}  // namespace

void declare_audit_verify(Syntax& syntax) {
  auto& command = syntax.runs<AuditVerifyCommand>(execute);
  syntax.positional("RUN", command.run, kRunHelp);
  syntax.option("--key", "FILE", command.key, "The signer's public key, for a log from another machine");
  syntax.json(command.json);
}

}  // namespace sandboxctl::cli
